"""The patch that reverts the guilty edits, and the comparison that vouches for it."""

from __future__ import annotations

import shlex
from collections.abc import Set
from dataclasses import replace
from pathlib import Path

from backslide.blame.edits.changes import Changes
from backslide.blame.edits.edit import Edit
from backslide.blame.edits.patch import git_patch, patch_folder
from backslide.blame.edits.revert import reverted
from backslide.blame.edits.rewrite import NoPatch
from backslide.comparing.compare import compare
from backslide.core.errors import UsageError
from backslide.core.files import write_text
from backslide.core.grades import Verdict
from backslide.engine.engine import Engine
from backslide.engine.side import LiveSide
from backslide.results.blame import Repair
from backslide.suite.load import GATING_MODES


async def repair(engine: Engine, changes: Changes, guilty: Set[Edit], path: Path) -> Repair:
    if not guilty:
        return Repair(None, note="no edit was found guilty")
    try:
        version, texts = reverted(engine.suite, changes, guilty)
        LiveSide(engine, version).prepare(changes.sides.cases)
        patch = git_patch(engine.suite.root, texts)
    except (NoPatch, UsageError) as error:
        return Repair(None, note=str(error))
    write_text(path, patch)
    after = await compare(engine, replace(changes.sides, variant=version))
    left = tuple(dict.fromkeys(entry.case for entry in after.regressions))
    well = after.verdict is Verdict.PASS and not left
    notes = [*after.breaches, *after.problems]
    if not engine.suite.modes >= GATING_MODES:
        notes.append("only the modes of --mode were checked")
    folder = patch_folder(engine.suite.root, texts)
    command = ["git", "apply", str(path)]
    if folder != Path.cwd().resolve():
        command = ["git", "-C", str(folder), "apply", str(path.resolve())]
    return Repair(str(path), well, after.total_tests, left, "; ".join(notes), shlex.join(command))
