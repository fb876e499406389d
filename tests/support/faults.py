"""A run against an endpoint that answers at random with all that can go wrong."""

import random
import shutil
from dataclasses import dataclass

from support.server import SHAPES, Cut, Raw, Say, failure, openai_body

MODELS = ("openai:m", "openai:responses:m", "anthropic:m", "bedrock:m")
CASES = ("First?", "Second?", "Third?")
CLEAN, SPOILT = "All is well.", "All is"
REASONS = (
    *("length", "max_tokens", "max_output_tokens", "content_filter", "content_filter: RECITATION"),
    *("abort", "insufficient_system_resource", "schema_enforcement_failed", "error", "refusal"),
    *("guardrail_intervened", "malformed_model_output", "malformed_tool_use", "tool_calls"),
    *("tool_use", "compaction", "OTHER", "stop?", "not_stop", "unheard_of", 7, ["stop"], {"a": 1}),
)
BODIES = (
    *("", "null", "[]", "{}", "7", '"text"', "{", b"\xff\xfe\0", "[" * 5000, "data: [DONE]\n\n"),
    *("<html>Blocked by moderation</html>", {"choices": []}, {"choices": [None]}, {"choices": {}}),
    *({"choices": [{"message": {}}]}, {"choices": [{"delta": {"content": SPOILT}}]}),
    *({"content": [], "stop_reason": None}, {"status": "queued", "output": []}, {"output": {}}),
    *({"error": "busy"}, {"error": {"code": [], "details": 3}}, [{"error": {}}], {"message": 1}),
)
STATUSES = (200, 201, 202, 206, 302, 400, 401, 402, 403, 404, 408, 413, 418, 429, 500, 529, 599)
CODES = ("content_filter", "tool_use_failed", "insufficient_quota", "invalid_prompt", 503, None)
WAITS = ("0", "-1", "nan", "inf", "soon", "1e999", "86400", "Wed, 99 Oct 99999 07:28:00 GMT")
JUNK = (None, 7, True, [], {}, [None], [7], [{}], {"text": 7})


@dataclass
class FaultRun:
    code: int
    faults: int
    wrong: str
    """What went wrong with Backslide, if anything did."""


def fault_run(project, seed):
    """One `run` or `compare` with an empty store, and then one that can only use the store."""
    dice, clean, faults = random.Random(seed), set(), []
    share = dice.choice([0.1, 0.3, 0.8])

    def script(asked):
        if dice.random() > share:
            clean.add(str(asked.body))
            return CLEAN
        faults.append(fault := _fault(dice, SHAPES.get(asked.path.rpartition("/")[2], openai_body)))
        return fault

    shutil.rmtree(project.root / ".backslide", ignore_errors=True)
    project.server.script = script
    model = {"name": MODELS[seed % len(MODELS)], "retries": dice.choice([0, 1])}
    project.suite(CASES, "New.", model=model, concurrency=1)
    project.write("old.txt", "Old.")
    command = dice.choice([["run"], ["compare", "--baseline", "old.txt"]])
    first = project.json(*command)
    project.server.answers(failure(401))
    wrong = _wrong(first, clean) or _wrong(project.json(*command), clean)
    return FaultRun(first.code, len(faults), wrong and f"seed {seed}: {wrong}, after {faults}")


def _wrong(ran, clean):
    if ran.code not in (0, 1, 3) or ran.err.startswith("error:") or "Traceback" in ran.text:
        return f"a crash: {ran.text}"
    if ran.code:
        return ""
    if ran.result["command"] == "run":
        outputs = [case["output"] for case in ran.result["cases"]]
        return "" if outputs == [CLEAN] * len(CASES) else f"a pass on {outputs}"
    answered = [case for case in CASES if any(case in one and "New." in one for one in clean)]
    return "" if len(answered) == len(CASES) else f"a pass with clean replies only to {answered}"


def _fault(dice, shape):
    kind = dice.randrange(6)
    headers = {"retry-after": dice.choice(WAITS)}
    if kind == 0:
        return Say(SPOILT, finish=dice.choice(REASONS))
    if kind == 1:
        return Raw(dice.choice(BODIES), dice.choice([200, dice.choice(STATUSES)]), headers)
    if kind == 2:
        return failure(dice.choice(STATUSES), "moderation", headers, code=dice.choice(CODES))
    if kind == 3:
        return Raw(shape(Say(SPOILT), "m"), dice.choice(STATUSES[2:]), headers)
    if kind == 4:
        return Raw(_spoilt(shape(Say(SPOILT), "m"), dice))
    return dice.choice([Cut(), Say(""), Say(None)])


def _spoilt(value, dice):
    """The body with junk in place of the reply's text, or of something that holds it."""
    if not isinstance(value, dict | list) or dice.random() < 0.15:
        return dice.choice(JUNK)
    if isinstance(value, list):
        return [_spoilt(item, dice) for item in value]
    return {k: _spoilt(v, dice) if SPOILT in str(v) else v for k, v in value.items()}
