"""Fixtures: cases that are folders. Plugins define their kinds."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

from backslide.core.errors import UsageError
from backslide.core.files import Data
from backslide.core.types import Case
from backslide.core.version import Feature, ModelSpec
from backslide.prompts.settings import FeatureSettings


class Fixture(FeatureSettings):
    """Stands for the settings of a fixture's case file, which sets no prompts or tools."""

    noun: ClassVar[str]
    file: ClassVar[str]
    """The name of the case file in such a folder."""
    inner: ClassVar[str]
    """The name of a folder that always lies beside that file."""

    @abstractmethod
    def case(self, data: Data, root: Path, expect: dict[str, Any], notes: list[str]) -> Case:
        """`expect` is the suite file's. Warnings are added to `notes`."""

    @abstractmethod
    def feature(self, shared: Feature) -> Feature:
        """What it runs on, given the suite's prompts and tools."""

    @abstractmethod
    def model(self, settings: Any, base_url: str | None) -> ModelSpec | None:
        """The model for a suite with these SuiteSettings, which name none."""

    @classmethod
    def owns(cls, data: Data) -> bool:
        """Whether this file is a fixture's, and not a plain case file that has the same name."""
        if PurePosixPath(data.name.rpartition(":")[2]).name != cls.file:
            return False
        return isinstance(data.value, dict) and {"cases", "query", "output"}.isdisjoint(data.value)

    @classmethod
    def lies_at(cls, path: Path) -> bool:
        return path.name == cls.file and path.with_name(cls.inner).is_dir()

    @classmethod
    def outside(cls, paths: Sequence[Path]) -> list[Path]:
        """The paths without what lies inside a fixture, such as a JSON file among its sources."""
        own = {path for path in paths if cls.lies_at(path)}
        folders = {path.parent for path in own}
        return [p for p in paths if folders.isdisjoint((p.parent if p in own else p).parents)]

    @classmethod
    def refuse_half_made(cls, folder: Path, name: str) -> None:
        """A fixture without its case file must not be passed over in silence."""
        for one in sorted(folder.iterdir()):
            if (one / cls.inner).is_dir() and not (one / cls.file).is_file():
                raise UsageError(f"{PurePosixPath(name, one.name)}: this fixture has no {cls.file}")
