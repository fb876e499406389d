"""A side's files in a temporary folder, so that its programs never write to the user's."""

from __future__ import annotations

import asyncio
import math
import os
import re
import shutil
import sys
import weakref
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from backslide.core.errors import EndpointError, UsageError
from backslide.core.git import FILE, LINK, check_out, git_names
from backslide.core.tree import Tree
from backslide.core.version import ModelSpec
from backslide.programs import listing, packages
from backslide.programs.ignored import MOST_BYTES, MOST_FILES, Ignored, Watch
from backslide.programs.processes import output_of
from backslide.programs.workdir import Workdir

_SHELL = ("cmd", "/c") if sys.platform == "win32" else ("sh", "-c")
_SETUP_SECONDS = 1800
_TODAY: weakref.WeakKeyDictionary[Tree, Workdir] = weakref.WeakKeyDictionary()
"""The working tree is listed once, however many checkouts are made beside it."""


class Checkout(Workdir):
    """The files of a Tree, written out on first use. Programs run in `root`.

    `command` is what starts the application. A file that it names and that this side lacks, such
    as a new adapter, is today's.
    """

    def __init__(
        self,
        tree: Tree,
        root: Path | None = None,
        *,
        command: str = "",
        setup: str = "",
        share: Sequence[str] = (),
    ) -> None:
        now = self.now = _TODAY[tree.today] = _TODAY.get(tree.today) or Workdir(tree.root)
        self.root, self.repository, self.top = (root or now.root).resolve(), now.repository, now.top
        self.tree, self.label, self.is_mix = tree, tree.label, bool(tree.edits)
        self.setup, self._command = setup, f"{command} {setup}"
        self._share = tuple(map(self._from_top, share))
        self._edits = {self._from_top(name): content for name, content in tree.edits.items()}
        self._setting_up: asyncio.Task[None] | None = None
        self._watch: Watch | None = None
        """None while the files are not written out."""
        self._borrowed: set[str] = set()
        self._rebuilt: set[str] = set()

    def _from_top(self, name: str) -> str:
        return Path(os.path.relpath(self.now.root / name, self.top)).as_posix()

    def _from_root(self, name: str) -> str:
        return Path(os.path.relpath(self.top / name, self.now.root)).as_posix()

    @cached_property
    def _own(self) -> listing.Listing:
        base = listing.committed(self.top, self.tree.sha) if self.tree.sha else self.now.listed
        files = dict(base.files)
        for name, content in self._edits.items():
            before = files.pop(name, None)
            if content is not None:
                files[name] = listing.entry_of(content, before.mode if before else FILE)
        return base._replace(files=files)

    @cached_property
    def adapter(self) -> list[str]:
        """The files that this side needs to be started, and takes from today's."""
        today, own = self.now.listed.files, self._own.files
        named = {self._from_top(word) for word in re.findall(r"[^\s\"';&]+", self._command)}
        for module in re.findall(r"(?:^python:| -m )([\w.]+)", self._command):
            file = re.compile(rf"(?:^|/){module.replace('.', '/')}(?:/__\w+__)?\.py$")
            found = sorted(filter(file.search, today), key=len)
            near = [name for name in found if (self.top / name).is_relative_to(self.root)]
            named.update((near or found)[:1])
        folders = {parent for name in own for parent in Path(name).parents} if named else set()
        # A new folder around such a file comes with it, since that holds its helpers.
        new = [
            next(path for path in (*reversed(file.parents[:-1]), file) if path not in folders)
            for file in map(Path, named & today.keys() - own.keys())
        ]
        return [name for name in today if any(map(Path(name).is_relative_to, new))] if new else []

    @cached_property
    def listed(self) -> listing.Listing:
        adapter = {name: self.now.listed.files[name] for name in self.adapter}
        return self._own._replace(files=self._own.files | adapter)

    @property
    def changed(self) -> list[str]:
        """The files in which the working tree differs, by their paths from the suite's folder."""
        old, new = self.listed.files, self.now.listed.files
        names = (name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
        return sorted(map(self._from_root, names))

    @property
    def differs(self) -> bool:
        """Whether its files differ from the working tree's."""
        return bool(self.tree.edits or (self.tree.sha and self.changed))

    @cached_property
    def ignored(self) -> Ignored:
        return self.now.ignored_beside(self._share)

    def folder(self) -> Path:
        return self._own_top() / self.root.relative_to(self.top)

    def moved(self, path: str) -> str:
        whole = Path(path)
        for inside in (whole, whole.resolve()) if whole.is_absolute() else ():
            if inside.is_relative_to(self.top):
                own = self._own_top() / inside.relative_to(self.top)
                packaged = (*self.ignored.installed, *self._share)
                is_installed = any(inside.is_relative_to(self.top / name) for name in packaged)
                # A program in a virtual environment must keep its own path, to find that.
                return path if is_installed and not (self.setup and own.exists()) else str(own)
        return path

    def python(self, named: str | None) -> str | None:
        if not self.setup:
            return named
        if named and named != sys.executable:
            own = self.folder() / self.moved(named)
            return str(own) if own.exists() else named
        return str(self._virtual_environment or "") or named

    @property
    def _virtual_environment(self) -> Path | None:
        """The `.venv` that `setup` made, or else ours, if `setup` installed anything there."""
        places = (self.folder(), self._own_top())
        for made in (place / name for place in places for name in (".venv", "venv")):
            if (made / "pyvenv.cfg").exists():
                return made
        given, is_set_up = self.temporary / "packages", self._setting_up and self._setting_up.done()
        return given if not is_set_up or packages.has_packages(given) else None

    def environment(self) -> dict[str, str]:
        variables = super().environment()
        if not self.setup:  # `uv run` would change the user's packages to this side's.
            return variables | {"UV_NO_SYNC": "1"}
        variables.pop("UV_PROJECT_ENVIRONMENT", None)
        if active := self._virtual_environment:
            search = f"{active / packages.BIN}{os.pathsep}{variables.get('PATH', '')}"
            variables |= {"VIRTUAL_ENV": str(active), "PATH": search}
        return variables

    @property
    def _missing(self) -> list[str]:
        """The ignored paths that were kept from this side, and that it has not built itself."""
        withheld = [*self.ignored.built, *self.ignored.too_large, *self.ignored.installed]
        return [name for name in withheld if self._watch and not (self._own_top() / name).exists()]

    @property
    def advice(self) -> str:
        if not (missing := ", ".join(map(self._from_root, self._missing[:3]))):
            return ""
        return (
            f" ({missing} is built from today's code, or is large, so {self.label} does not get "
            "it. Build it in the model's `setup`, or name it under `share`.)"
        )

    @property
    def borrowed(self) -> list[str]:
        """Why this side may not have behaved as its commit did. What `share` names is no reason.

        These are today's files that it read, built code that it went without, and its own files
        that spell out the working tree's path.
        """
        if self._watch:
            names = (*self._watch.read(self.temporary), *(() if self.setup else self._missing))
            self._borrowed.update(self._from_root(n) for n in names if n not in self._share)
        return sorted(self._borrowed)

    @property
    def rebuilt(self) -> list[str]:
        """The ignored data that it read, and that was made after the change was begun."""
        if self._watch and self.tree.sha and not self.is_mix:
            read = self._watch.read(self.temporary, self._change_begun(self.tree.sha))
            self._rebuilt.update(map(self._from_root, read.intersection(self.ignored.data)))
        return sorted(self._rebuilt)

    def _change_begun(self, sha: str) -> float:
        """The time of the change's first edit or commit. Switching branch resets files' times."""
        files = (self.now.root / name for name in self.changed)
        edits = [file.stat().st_mtime if file.exists() else 0 for file in files]
        commits = git_names(self.top, "log", "-z", "--format=%at", f"{sha}..HEAD")
        return min([*edits, *(int(second) + 1 for second in commits)], default=math.inf)

    def other_packages(self, *, only_python: bool) -> Iterator[tuple[str, str]]:
        """The files that ask for other packages than today's, each with its install command."""
        for name, command in packages.installers(self.changed, only_python=only_python):
            sides = self.tree, self.tree.today
            old, new = (packages.asked_for(name, side.read(name)) for side in sides)
            if old != new:
                yield name, command

    def refuse_large_files(self) -> None:
        if large := ", ".join(map(self._from_root, self.ignored.too_large)):
            raise UsageError(
                f"{self.label} gets a copy of what git ignores, up to {MOST_BYTES // 10**6} MB or "
                f"{MOST_FILES:,} files, and {large} is more. To let both sides use it as it is, "
                f"and write to it, give the model `share: [{large}]`."
            )

    def release(self) -> None:
        self._borrowed, self._rebuilt = set(self.borrowed), set(self.rebuilt)
        self._watch = self._setting_up = None
        super().release()

    async def set_up(self) -> None:
        if self.setup:
            self._setting_up = self._setting_up or asyncio.create_task(self._run_setup())
            await self._setting_up

    async def _run_setup(self) -> None:
        who = f"`setup` at {self.label}"
        try:
            await output_of([*_SHELL, self.setup], b"", self, _SETUP_SECONDS, who)
        except EndpointError as error:
            raise EndpointError(str(error), fatal=True) from None
        self._copy_data()

    def _copy_data(self) -> None:
        """Copy the ignored data that `setup` did not make. Runs last, so `setup` builds afresh."""
        top = self._own_top()
        for name in self.ignored.data:
            holds_shared = any(Path(one).is_relative_to(name) for one in self._share)
            if holds_shared or not (self.setup and (top / name).exists()):
                self._copy(name)

    def _copy(self, name: str) -> None:
        assert self._watch
        self.ignored.copy(name, self._own_top(), self.with_own_paths, self._watch)

    def _own_top(self) -> Path:
        top = self.temporary / "tree" / self.top.name
        if not self._watch:
            self._watch = Watch()
            try:
                self._write_code(top, self._watch)
                self._write_ignored(top)
            except OSError as error:
                self._watch = None
                self.release()
                raise EndpointError(f"{self.label} cannot be checked out: {error}") from None
        return top

    def _write_code(self, top: Path, watch: Watch) -> None:
        (top / self.root.relative_to(self.top)).mkdir(parents=True)
        sha = self.tree.sha
        for name, commit in {"": sha, **self._own.submodules}.items() if sha else ():
            check_out(self.top / name, commit, top / name, self.temporary / "index")
        for name in {*(() if sha else self.listed.files), *self.adapter, *self._edits}:
            content = self._edits.get(name, b"")
            (own := top / name).unlink(missing_ok=True)
            own.parent.mkdir(parents=True, exist_ok=True)
            if name in self.now.listed.files and (content is not None or name in self.adapter):
                shutil.copy(self.top / name, own, follow_symlinks=name in self._edits)
            if name in self._edits and content is not None:
                own.write_bytes(content)
        for name, entry in self.listed.files.items():
            if entry.mode == LINK and (own := top / name).is_symlink():
                target = self.moved(str(own.readlink()))
                own.unlink()
                own.symlink_to(target)
        found = git_names(self.top, "grep", "-zlIwF", "-e", str(self.top), sha or "--untracked")
        for name in {*(one.removeprefix(f"{sha}:") for one in found), *self._edits}:
            if (own := top / name).is_file() and not own.is_symlink():
                text = self.with_own_paths(os.fsdecode(own.read_bytes()), self._moved_in_code)
                own.write_bytes(os.fsencode(text))
                if self.with_own_paths(text) != text:
                    watch.add(own, name)
        for name in self.adapter:
            watch.add(top / name, name)

    def _moved_in_code(self, path: str) -> str:
        """Redirect a path to ignored data or, with `setup`, to a file. Others may be URL routes."""
        is_data = any(Path(path).is_relative_to(self.top / name) for name in self.ignored.data)
        is_file = os.path.isfile(path)  # noqa: PTH113 (Path raises on a long name)
        return self.moved(path) if is_data or (self.setup and is_file) else path

    def _write_ignored(self, top: Path) -> None:
        for name in (*self.ignored.shared, *(() if self.setup else self.ignored.installed)):
            self.ignored.link(self.top / name, top)
        if not self.setup:
            self._copy_data()
            return
        for name in filter(listing.is_settings, self.ignored.data):
            self._copy(name)
        packages.make_environment(self.temporary / "packages")


def checkout_of(tree: Tree, model: ModelSpec) -> Checkout:
    """A side's own files for an application. Raises a UsageError if they are too many to copy."""
    setup, share = model.options.get("setup", ""), model.options.get("share", ())
    checkout = Checkout(tree, command=model.name.removeprefix("command:"), setup=setup, share=share)
    if setup or checkout.differs:
        checkout.refuse_large_files()
    return checkout
