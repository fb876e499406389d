"""The instructions of an application, read from the steps that the tap saw."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from backslide.blame.coverage.instructions import Removal, removals
from backslide.core.version import PromptFile
from backslide.engine.outcome import Outcome


def prompts_in(outcome: Outcome) -> Iterator[str]:
    """The system prompts of each step or, where it has none, its first message."""
    for step in outcome.reply.steps if outcome.reply else ():
        rules = [message for message in step.messages if message.sets_rules]
        yield from (message.content for message in rules or step.messages[:1])


def instructions_sent(outcomes: Iterable[Outcome]) -> list[Removal]:
    """Each instruction once. Its file is the first prompt that held it, named by a number.

    Applications also put the query, documents and the time in a prompt. So where other cases send
    a part of a prompt too, the sentences that only one case sends are left out.
    """
    senders: dict[str, set[str]] = defaultdict(set)
    prompts: dict[str, list[Removal]] = {}
    for outcome in outcomes:
        case = outcome.case
        for text in dict.fromkeys(prompts_in(outcome)):
            if text not in prompts:
                prompts[text] = list(removals(PromptFile("", text)))
            inputs = "\n".join([case.query, *(passage.text for passage in case.context)])
            for one in prompts[text]:
                if one.text not in inputs:
                    senders[one.text].add(case.id)
    found: dict[str, Removal] = {}
    files: dict[str, PromptFile] = {}
    for text, own in prompts.items():
        shared = [one for one in own if len(senders[one.text]) > 1]
        for one in shared or own:
            if senders[one.text] and one.text not in found:
                file = files.setdefault(text, PromptFile(f"sent prompt {len(files) + 1}", text))
                found[one.text] = Removal(file, one.start, one.end)
    return list(found.values())
