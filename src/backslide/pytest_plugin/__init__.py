"""The pytest plugin: one test for each mode and case of a suite file.

pytest loads this module in every project where Backslide is installed. So it imports nothing else
of ours until a suite file is collected, and `session.py` holds the hooks that only then apply.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pytest

_COLLECTED = "_backslide_collected"
_SUITE_NAMES = ("backslide.yaml", "backslide.yml")


def pytest_addoption(parser: pytest.Parser) -> None:
    option = parser.getgroup("backslide", "regression tests for prompts (backslide)").addoption
    option(
        "--backslide-compare",
        action="store_true",
        help="Fail only on regressions since the merge base with the default branch.",
    )
    option("--backslide-base", metavar="REF", help="Fail only on regressions since this git ref.")
    option(
        "--backslide-baseline",
        metavar="FILE",
        action="append",
        default=[],
        help="Fail only on regressions from this prompt file. Repeat it to join several.",
    )
    option(
        "--backslide-baseline-model",
        metavar="NAME",
        help="Fail only on regressions from this model.",
    )
    option("--backslide-fresh", action="store_true", help="Reuse no reply from earlier runs.")
    option(
        "--backslide-max-calls",
        metavar="N",
        type=int,
        help="Make at most this many calls for a suite. Tests that need more are errors.",
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("markers", False):
        folders = (config.rootpath, config.invocation_params.dir)
        if any((folder / name).is_file() for folder in folders for name in _SUITE_NAMES):
            _session(config)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    is_named = parent.session.isinitpath
    like_ours = "backslide" in file_path.name and file_path.suffix in (".yaml", ".yml")
    # Another tool's suite is run only where it is named, since its tests cost money.
    if file_path.suffix in (".yaml", ".yml", ".json") and is_named(file_path):
        from backslide.core.plugins import suite_kinds

        like_ours |= any(kind.key in file_path.name for kind in suite_kinds())
    if not (file_path.name in _SUITE_NAMES or (like_ours and is_named(file_path))):
        return None
    _session(parent.config)
    # pytest also offers the files that it passes on the way to those that were asked for.
    if not any(map(is_named, (file_path, *file_path.parents))):
        return None
    from backslide.pytest_plugin.nodes import SuiteFile

    setattr(parent.config, _COLLECTED, True)
    return SuiteFile.from_parent(parent, path=file_path)


if int(pytest.__version__.partition(".")[0]) < 7:
    # An older pytest lacks this form of the hook, and would refuse to start.
    del pytest_collect_file


def pytest_collection_modifyitems(config: pytest.Config) -> None:
    for word in map(str, config.invocation_params.args):
        if word.startswith("--backslide-") and not hasattr(config, _COLLECTED):
            raise pytest.UsageError(f"{word}: no suite file was collected. Add its path.")


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    if output := getattr(node, "workeroutput", {}).get("backslide"):
        _session(node.config).add_worker_output(output)


def _session(config: pytest.Config) -> Any:
    from backslide.pytest_plugin.session import Session

    return Session.of(config)
