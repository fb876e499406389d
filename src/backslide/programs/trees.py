"""A project's files as one side has them: the working tree, a commit, or a commit with edits.

Any but the working tree is written into a temporary folder on first use. What git ignores, such as
`.env` or `node_modules`, is linked in. The user's checkout, index and worktrees are never touched.
"""

from __future__ import annotations

import os
import shutil
import tempfile
import uuid
import weakref
from functools import cached_property
from pathlib import Path

from backslide.core.errors import EndpointError
from backslide.core.git import git, top_level
from backslide.core.hashes import digest
from backslide.core.tree import Tree as Files
from backslide.programs import listing

_GUARD = Path(__file__).with_name("guard")
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH")


class Tree:
    """The working tree, as seen from a suite's folder."""

    label = "working tree"
    is_mix = False

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.repository = top_level(root)
        self.top = (self.repository or root).resolve()

    @cached_property
    def _listed(self) -> tuple[listing.Blobs, list[str]]:
        return listing.working(self.top) if self.repository else ({}, [])

    @property
    def blobs(self) -> listing.Blobs:
        return self._listed[0]

    @property
    def beside(self) -> list[str]:
        return self._listed[1]

    @cached_property
    def surroundings(self) -> str:
        return listing.surroundings(self.top, self.beside)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two trees in which a program would do the same. Without git, nobody can say."""
        known = self.repository and not any(map(self._holds_suite, self.beside))
        return digest(sorted(self.blobs.items()), self.surroundings) if known else uuid.uuid4().hex

    def _holds_suite(self, name: str) -> bool:
        return self.root.is_relative_to(self.top / name)

    def folder(self) -> Path:
        """Where the suite's folder is in this tree."""
        return self.root

    def moved(self, path: str) -> str:
        """An absolute path into the working tree, as one into this tree."""
        return path

    def current_folder(self) -> Path:
        """Where the user's current folder is in this tree, if it is in it; else the suite's."""
        here = Path.cwd().resolve()
        own = Path(self.moved(str(here)))
        return own if here.is_relative_to(self.top) and own.is_dir() else self.folder()

    def environment(self) -> dict[str, str]:
        """The variables under which a program finds these files, and no others. See `guard/`."""
        variables = {name: value for name, value in os.environ.items() if name != "PWD"}
        for name, value in variables.items():
            if value.startswith(str(self.top)) and os.pathsep not in value:
                variables[name] = self.moved(value)
        for name in variables.keys() & _SEARCH_PATHS:
            folders = (str(Path(one).absolute()) for one in variables[name].split(os.pathsep))
            variables[name] = os.pathsep.join(map(self.moved, folders))
        return variables | {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(_GUARD), variables.get("PYTHONPATH")])),
            "PYTHONDONTWRITEBYTECODE": "1",
            "BACKSLIDE_WORKING_TREE": str(self.top),
            "BACKSLIDE_OWN_TREE": self.moved(str(self.top)),
        }

    @property
    def advice(self) -> str:
        """What may explain a program's failure to start here."""
        return ""

    def release(self) -> None:
        """Delete what was written out."""


class Checkout(Tree):
    """The files of a commit, or today's with some edited."""

    def __init__(self, files: Files, root: Path | None = None) -> None:
        if (now := _TODAY.get(files.today)) is None:
            now = _TODAY[files.today] = Tree(files.root)
        self.root, self.repository, self.top = (root or now.root).resolve(), now.repository, now.top
        self.now, self.sha, self.label, self.is_mix = now, files.sha, files.label, bool(files.edits)
        self._edits = {
            Path(os.path.relpath(now.root / name, self.top)).as_posix(): content
            for name, content in files.edits.items()
        }
        self._written: tuple[Path, weakref.finalize[..., Checkout]] | None = None

    @cached_property
    def _committed(self) -> tuple[listing.Blobs, dict[str, str]]:
        return listing.committed(self.top, self.sha) if self.sha else (self.now.blobs, {})

    @cached_property
    def _listed(self) -> tuple[listing.Blobs, list[str]]:
        blobs = dict(self._committed[0])
        for name, content in self._edits.items():
            blobs.pop(name, None)
            blobs |= {} if content is None else {name: listing.blob_of(content)}
        return blobs, self.now.beside

    @cached_property
    def surroundings(self) -> str:
        return self.now.surroundings

    @property
    def changed(self) -> list[str]:
        """The files in which the working tree differs, from the top."""
        old, new = self.blobs, self.now.blobs
        return sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))

    def folder(self) -> Path:
        return self._top() / self.root.relative_to(self.top)

    def moved(self, path: str) -> str:
        whole = Path(path)
        for inside in (whole, whole.resolve()) if whole.is_absolute() else ():
            if inside.is_relative_to(self.top):
                parts = inside.relative_to(self.top).parts
                # A program in a virtual environment must keep its own path, to find that.
                if any(
                    listing.is_installed(self.top.joinpath(*parts[:n]))
                    for n in range(1, len(parts))
                ):
                    return path
                return str(self._top().joinpath(*parts))
        return path

    @cached_property
    def _built(self) -> list[str]:
        return [name for name in self.beside if listing.is_built(self.top / name)]

    @property
    def advice(self) -> str:
        if not self._built:
            return ""
        return (
            f" ({', '.join(self._built[:3])} is built from today's code, so {self.label} does not "
            "get it. Let the command build first.)"
        )

    def release(self) -> None:
        if self._written:
            self._written[1]()
            self._written = None

    def _top(self) -> Path:
        if self._written is None:
            holder = Path(tempfile.mkdtemp(prefix="backslide-tree-")).resolve()
            remove = weakref.finalize(self, shutil.rmtree, holder, ignore_errors=True)
            self._written = holder / self.top.name, remove
            try:
                self._write(holder / self.top.name, holder / f"{self.top.name}.index")
            except OSError as error:
                self.release()
                raise EndpointError(f"{self.label} cannot be checked out: {error}") from None
        return self._written[0]

    def _write(self, top: Path, index: Path) -> None:
        if self.sha:
            self._check_out(self.sha, top, index)
        elif self.repository:
            for name in self.now.blobs:
                (top / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(self.top / name, top / name, follow_symlinks=False)
        else:
            shutil.copytree(
                self.top, top, symlinks=True, ignore=shutil.ignore_patterns(".backslide")
            )
        for name, content in self._edits.items():
            (top / name).unlink(missing_ok=True)
            if content is not None:
                (top / name).parent.mkdir(parents=True, exist_ok=True)
                (top / name).write_bytes(content)
                if (self.top / name).is_file():
                    shutil.copymode(self.top / name, top / name)
        (top / self.root.relative_to(self.top)).mkdir(parents=True, exist_ok=True)
        for name in listing.links(self.top, self.sha or "HEAD"):
            if (top / name).is_symlink() and (target := (top / name).readlink()).is_absolute():
                (top / name).unlink()
                (top / name).symlink_to(self.moved(str(target)))
        for name in self.beside:
            if name not in self._built:
                self._link(self.top / name, top / name, top)

    def _check_out(self, commit: str, top: Path, index: Path) -> None:
        for name, sha in {"": commit, **self._committed[1]}.items():
            steps = (("read-tree", sha), ("checkout-index", "--all", f"--prefix={top / name}/"))
            options = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
            if any(git(self.top / name, *options, *step, index=index) is None for step in steps):
                raise OSError(f"git cannot write out {name or 'its files'} at {sha[:12]}")

    def _link(self, source: Path, link: Path, top: Path) -> None:
        """A workspace's packages are links into the working tree, and must lead into this one."""
        if link.is_symlink() or link.is_file() or link.parent.resolve() != link.parent:
            return
        link.parent.mkdir(parents=True, exist_ok=True)
        holds_packages = "node_modules" in (
            source.name,
            source.name[:1] == "@" and source.parent.name,
        )
        if source.is_dir() and (link.is_dir() or (holds_packages and not source.is_symlink())):
            for inner in source.iterdir():
                self._link(inner, link / inner.name, top)
            return
        if source.name.startswith(".env") and source.is_file():
            settings, old = source.read_bytes(), os.fsencode(self.top)
            if old in settings:
                link.touch(0o600)
                link.write_bytes(settings.replace(old, os.fsencode(top)))
                return
        target = source.resolve()
        own = source.is_symlink() and target.is_relative_to(self.top)
        if own and "node_modules" not in target.relative_to(self.top).parts:
            source = top / target.relative_to(self.top)
        link.symlink_to(source, target.is_dir())


_TODAY: weakref.WeakKeyDictionary[Files, Tree] = weakref.WeakKeyDictionary()
"""The working tree is listed once, however many checkouts are made beside it."""


def checkout_of(files: Files, root: Path | None = None) -> Checkout | None:
    """None where the working tree holds the very same files. Programs run in `root`."""
    if files.has_todays_files:
        return None
    checkout = Checkout(files, root)
    return checkout if files.edits or checkout.changed else None


def changed_files(files: Files) -> list[str]:
    """The files that differ from today's, by their names in the Tree."""
    checkout = Checkout(files)
    names = (os.path.relpath(checkout.top / name, checkout.root) for name in checkout.changed)
    return [Path(name).as_posix() for name in names]
