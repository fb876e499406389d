"""Groups failures by mode and cause, and says where to look."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set

from backslide.checks.accuracy import ANOTHER_ANSWER
from backslide.core.grades import Mode
from backslide.core.jsontext import dump_json
from backslide.core.types import Case, CheckResult, Finding
from backslide.core.version import Version
from backslide.prompts.read import path_of
from backslide.results.run import Cluster
from backslide.suite.git import last_edit
from backslide.suite.load import Suite

_MANY = 3


Failure = tuple[Case, CheckResult]


def triage(
    failures: Iterable[Failure],
    suite: Suite,
    baseline: Version | None = None,
    *,
    live: bool = True,
) -> tuple[Cluster, ...]:
    """Clusters, gravest first. `live` is False for recorded replies, whose prompt is unknown."""
    groups: dict[tuple[Mode, str], list[Failure]] = defaultdict(list)
    for case, result in failures:
        groups[result.mode, result.cause or result.name].append((case, result))
    broken = [failure for (mode, _), g in groups.items() if mode is Mode.FORMAT for failure in g]
    files = {case.file for case, _ in broken}
    contract = len(files) > 1 and len({case.id for case, _ in broken}) >= _MANY
    edit = _prompt_edit(suite, baseline, broken) if live and broken else ""
    clusters = []
    announced = False
    for (mode, cause), group in sorted(groups.items(), key=lambda item: -len(item[1])):
        cases = tuple(dict.fromkeys(case.id for case, _ in group))
        own_files = tuple(dict.fromkeys(case.file for case, _ in group))
        summary, advice = _summary(cause, cases, group), ""
        if mode is Mode.FORMAT and contract and announced:
            summary = f"part of the same break: {summary}"
        elif mode is Mode.FORMAT and (contract or len(cases) >= _MANY):
            announced = True
            total = len({case.id for case, _ in broken}) if contract else len(cases)
            across = f" across {len(files)} case files" if contract else ""
            summary = f"one contract break{across}, not {total} bugs: {summary}"
            advice = _CUT_OFF if cause == "cut off" else edit
        elif mode is Mode.TOOLS and not broken and Mode.FORMAT in suite.modes:
            advice = "The format is clean, so look at the tool descriptions."
        elif mode is Mode.FABRICATION and len(cases) == 1:
            advice = "Only one case is affected, so read its reply beside its input."
        severity = max((result.severity for _, result in group), key=lambda s: s.rank)
        checks = tuple(dict.fromkeys(result.name for _, result in group))
        clusters.append(Cluster(mode, checks, cause, severity, cases, own_files, summary, advice))
    return tuple(sorted(clusters, key=lambda c: (-c.severity.rank, -len(c.cases))))


def never_tested(suite: Suite, checked: Set[Mode]) -> tuple[Mode, ...]:
    """The selected modes in which no check passed or failed, unless they do not apply."""
    if not checked:
        return ()  # The run is incomplete, and its checks are not what is missing.
    return tuple(m for m in suite.expected_modes if m in suite.modes and m not in checked)


_CUT_OFF = "Raise the token limit, or see what made the replies longer."


def _summary(cause: str, cases: Sequence[str], group: Sequence[Failure]) -> str:
    if len(cases) == 1:
        return f"{cases[0]}: {group[0][1].reason}"
    if cause == ANOTHER_ANSWER:
        told = Counter(_both_answers(result.findings[0]) for _, result in group)
        commonest, count = told.most_common(1)[0]
        share = "" if count == len(group) else f", in {count} of them"
        return f"{cause} ({len(cases)} cases): {commonest}{share}"
    messages = {result.findings[0].message for _, result in group if result.findings}
    return f"{messages.pop() if len(messages) == 1 else cause} ({len(cases)} cases)"


def _both_answers(finding: Finding) -> str:
    return "".join([finding.message, *(f", got {dump_json(said)}" for said in finding.about)])


def _prompt_edit(suite: Suite, baseline: Version | None, broken: Sequence[Failure]) -> str:
    """Points to the last edit of the prompts that the broken cases run on."""
    names = dict.fromkeys(case.file for case, _ in broken)
    features = (suite.feature_of(name) for name in names)
    prompts = {name: text for feature in features for name, text in feature.prompts.items()}
    if baseline is None:
        edit = last_edit(suite.root, list(map(path_of, prompts)))
        return f"Look at the last prompt edit: {edit}." if edit else "Look at the prompt."
    before = baseline.prompts
    changed = [name for name, text in prompts.items() if before.get(name) != text]
    if not changed:
        return "No prompt changed, so look at the model, its parameters and the tools."
    edit = last_edit(suite.root, list(map(path_of, changed)))
    return f"Look at the last prompt edit: {edit or ', '.join(changed)}."
