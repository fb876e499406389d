"""The folder in which a side's programs run, and the variables that keep them to it."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path

from backslide.core.git import top_level
from backslide.core.hashes import digest
from backslide.programs import listing
from backslide.programs.ignored import Ignored

_GUARD = Path(__file__).with_name("guard")
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH")


class Workdir:
    """The working tree, as seen from a suite's folder."""

    label = "working tree"
    is_mix = False
    """Whether it is one of blame's trials, which holds only some of the edits."""
    setup = ""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.repository = top_level(root)
        self.top = (self.repository or root).resolve()
        self.ignored_beside = cache(lambda share: Ignored(self.top, self.listed.ignored, share))
        """Its ignored paths, given those that are shared. They are measured once."""

    @cached_property
    def listed(self) -> listing.Listing:
        return listing.working(self.top) if self.repository else listing.without_git(self.top)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two sides with the same code."""
        return digest(sorted(self.listed.files.items()), self.setup)

    @property
    def advice(self) -> str:
        """What may explain a program's failure to start here."""
        return ""

    @cached_property
    def temporary(self) -> Path:
        """A folder of this side's own, until `release`."""
        path = Path(tempfile.mkdtemp(prefix="backslide-tree-")).resolve()
        self._remove = weakref.finalize(self, shutil.rmtree, path, ignore_errors=True)
        return path

    async def set_up(self) -> None:
        """Run `setup`, once. Raises an EndpointError if that fails."""

    def folder(self) -> Path:
        """Where the suite's folder is on this side."""
        return self.root

    def moved(self, path: str) -> str:
        """An absolute path into the working tree, as one into this side's files."""
        return path

    def python(self, named: str | None) -> str | None:
        """This side's interpreter, given the one that the suite names."""
        return named

    def environment(self) -> dict[str, str]:
        """The variables under which a program finds these files, and no others. See `guard/`."""
        variables = {k: self.with_own_paths(v) for k, v in os.environ.items() if k != "PWD"}
        for name in variables.keys() & _SEARCH_PATHS:
            folders = (str(Path(one).absolute()) for one in os.environ[name].split(os.pathsep))
            variables[name] = os.pathsep.join(map(self.moved, folders))
        return variables | {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(_GUARD), variables.get("PYTHONPATH")])),
            "BACKSLIDE_BYTECODE": str(self.temporary / "bytecode"),
            "BACKSLIDE_WORKING_TREE": str(self.top),
            "BACKSLIDE_OWN_TREE": self.moved(str(self.top)),
        }

    def with_own_paths(self, text: str, moved: Callable[[str], str] | None = None) -> str:
        """A setting such as `sqlite:////home/shop/app.db`, with its path moved to this side."""
        if str(self.top) not in text:
            return text
        start, end = r"(?:(?<![\w./-])|(?<=//))", r"(?![\w.-])[^\s:;,?)`\"']*"
        paths = re.compile(start + re.escape(str(self.top)) + end)
        return paths.sub(lambda path: (moved or self.moved)(path[0]), text)

    def release(self) -> None:
        """Delete what was written for this side."""
        if self.__dict__.pop("temporary", None):
            self._remove()
