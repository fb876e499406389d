"""What the entailment model adds to claims and `grounded`.

Run: python benchmarks/statements.py FOLDER

FOLDER holds pairs.jsonl.gz (see drift.py) and fabrication.jsonl (see accuracy.py).
"""

import argparse
import asyncio
import gzip
import json
from pathlib import Path

from backslide.checks.registry import all_checks
from backslide.core.types import Case, Passage, Reply
from backslide.engine.engine import Engine
from backslide.suite.load import load_settings
from backslide.text.sentences import sentences

CLEAN_REPLIES = 100


async def findings(engine, name, setting, text, **case):
    expect = {name: all_checks()[name].validate(setting, Path.cwd())}
    outcome = await engine.check(Case("row", expect=expect, **case), Reply(text))
    return outcome.result(name).findings


async def claims(engine, path):
    """The claim is the one sentence of a summary that was edited, and the reply the edit."""
    with gzip.open(path) as lines:
        rows = [row for row in map(json.loads, lines) if row["id"][1].isalpha()]
    for paraphrase in (False, True):
        made = {False: [], True: []}
        for row in rows:
            olds = [row["old"][start:end] for start, end in sentences(row["old"])]
            if len(edited := [old for old in olds if old not in row["new"]]) == 1:
                claim = {"claim": edited[0], "paraphrase": paraphrase}
                missing = await findings(engine, "must_claim", [claim], row["new"])
                made[row["changed"]].append(not missing)
        kept, changed = (f"{sum(made[key])}/{len(made[key])}" for key in (False, True))
        print(f"paraphrase: {paraphrase}: found in {kept} rewordings and {changed} changes")


async def statements(engine, path):
    rows = [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]
    clean = [row for row in rows if not row["meta"]["fails"]]
    causes = []
    for row in clean[:: len(clean) // CLEAN_REPLIES][:CLEAN_REPLIES]:
        context = row["context"] if isinstance(row["context"], str) else json.dumps(row["context"])
        case = {"query": row["query"], "context": (Passage(context),)}
        found = await findings(engine, "grounded", {"statements": True}, row["output"], **case)
        causes.append({finding.cause for finding in found})
    for cause in ("contradicted", "unsupported statement"):
        print(f"{cause}: {sum(cause in own for own in causes)}/{len(causes)} clean replies")


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    async with Engine(load_settings(), keep=False) as engine:
        await claims(engine, folder / "pairs.jsonl.gz")
        await statements(engine, folder / "fabrication.jsonl")


if __name__ == "__main__":
    asyncio.run(main())
