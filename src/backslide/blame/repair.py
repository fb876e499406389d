"""The patch that reverts the guilty edits, and the comparison that vouches for it."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import replace
from pathlib import Path

from backslide.blame.edits.changes import Changes
from backslide.blame.edits.edit import Edit
from backslide.blame.edits.patch import write_patch
from backslide.comparing.compare import compare
from backslide.core.errors import UsageError
from backslide.core.grades import Verdict
from backslide.engine.engine import Engine
from backslide.engine.side import LiveSide
from backslide.results.blame import Repair
from backslide.suite.load import GATING_MODES
from backslide.suite.versions import load


async def repair(engine: Engine, changes: Changes, guilty: Set[Edit], path: Path) -> Repair:
    if not guilty:
        return Repair(None, note="no edit was found guilty")
    if flag := next((edit.file for edit in guilty if edit.file.startswith("--")), None):
        return Repair(None, note=f"the guilty edit is in {flag}, which is a flag and no file")
    tree = changes.tree(set(changes.edits) - guilty)
    try:
        version = load(changes.suite, tree)
        LiveSide(engine, version).prepare(changes.sides.cases)
        # A deleted prompt comes back only if the repaired version reads it.
        unread = changes.restored - tree.asked
        files = {name: content for name, content in tree.edits.items() if name not in unread}
        command = write_patch(tree.today.edited(files), path)
    except UsageError as error:
        return Repair(None, note=str(error))
    after = await compare(engine, replace(changes.sides, variant=version))
    left = tuple(dict.fromkeys(entry.case for entry in after.regressions))
    well = after.verdict is Verdict.PASS and not left
    notes = [*after.breaches, *after.problems]
    if not engine.suite.modes >= GATING_MODES:
        notes.append("only the modes of --mode were checked")
    return Repair(str(path), well, after.total_tests, left, "; ".join(notes), command)
