"""Every check on 500 kB of awkward text, in CPU seconds: python benchmarks/awkward.py [KB]"""

import sys
import time
from pathlib import Path

from backslide.checks.registry import all_checks
from backslide.core.redact import Redactor
from backslide.core.types import Case, Passage, Reply, ToolCall

PIECES = [
    *("a1-", "1", "1 ", "1.", "1,", "4111 ", "$1 ", "1/", "12:", "GB82 ", "a@b.", "sk-", "%41"),
    *(" ", "\n", "\\", "[", "[1]", "(", "*", "`", "`a.b` ", "<", "<!--", "> ", "- a\n", "# a\n"),
    *("```\n", "|a", "a. ", "not ", "blue heron ", "字", "http://a.b/", "- [a\n"),
]
SETTINGS = {
    **dict.fromkeys(["max_words", "max_sentences", "max_chars", "max_tokens"], 100),
    **dict.fromkeys(["min_words", "min_sentences", "min_chars"], 100),
    **dict.fromkeys(["never_say", "contains", "equals", "matches", "not_matches"], "free trial"),
    **dict.fromkeys(["must_claim", "must_not_claim", "pinned_blocks"], "the heron is blue"),
    **dict.fromkeys(["answers", "label"], "heron"),
    **dict.fromkeys(["max_cost", "max_latency"], 1),
    "grounded": {"numbers": True},
    "no_leaks": {"also": ["phone", "ip"]},
    "secrets": ["blue heron", "4821"],
    "schema": {"type": "object"},
    "calls": "f",
    "allowed_sections": ["Usage"],
}
CASE = Case("c", "Where is it?", context=(Passage("x = 1", "a.py"),), system="Be brief. " * 40)


def seconds(work, *arguments):
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def main(size):
    checks = [c for c in all_checks().values() if not c.service and c.mode != "drift"]
    settings = {c.name: c.validate(SETTINGS.get(c.name, True), Path.cwd()) for c in checks}
    print("| text | slowest check | its time | all together |\n|---|---|---|---|")
    for piece in PIECES:
        text = piece * (size // len(piece.encode()))
        reply = Reply(text, (ToolCall("f"),))
        times = {c.name: seconds(c.run, CASE, reply, settings[c.name]) for c in checks}
        times["(masking)"] = seconds(Redactor(["blue heron"]).text, text)
        slowest = max(times, key=times.get)
        row = f"{slowest} | {times[slowest]:.1f} | {sum(times.values()):.1f}"
        print(f"| {piece!r} | {row} |", flush=True)


if __name__ == "__main__":
    main(1000 * int(sys.argv[1] if sys.argv[1:] else 500))
