"""Seeded suites that mix the gate's features, each with one planted break that always repeats.

A reply is a function of the row's own random numbers and of the request, so a row that is added
to a suite changes no other row's replies.
"""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from backslide.cases.expect import merged
from backslide.core.files import Data
from backslide.core.types import Case, Reply, Turn
from support.coins import simulate
from support.embedding import days
from support.measured import JUDGE, is_to_the_judge

OLD = "Answer the query.\nBe brief.\nBe right."
PROMPTS = (OLD, OLD + "{% if edited %} Be new.{% endif %}")
YES, BANNED, SHORT = {"equals": "yes"}, {"never_say": ["Globex", "Initech"]}, {"max_words": 10}


@dataclass
class Row:
    """`old` and `new` are a reply, or a function of the request and the row's random numbers."""

    expect: dict
    old: str | Callable = "yes"
    new: str | Callable | None = None
    edited: bool = True
    turns: int = 0
    dearer: float = 1
    exception: dict | None = None
    category: str = "others"


def coin(right="yes", chance=0.7):
    return lambda request, rng: right if rng.random() < chance else "no"


def tipped(right="yes"):
    """The request's bytes decide, and the old prompt was tuned until it passed."""

    def reply(request, rng):
        lucky = random.Random(f"{request.system} {request.messages[-1].content}").random() < 0.5
        return right if request.system == OLD or lucky else "no"

    return reply


def fails_in_turn(turn):
    return lambda request, rng: "no" if len(request.messages) == 2 * turn - 1 else "yes"


def accepting(check, finding, expires="2999-01-01"):
    return {"check": check, "findings": [finding], "expires": expires}


def labelled(label, old=None, new=None, **more):
    return Row({"label": label}, old or label, new, **more)


WORDS = "amber birch cedar dune ember fjord grove heath inlet knoll larch marsh oasis ridge".split()  # noqa: SIM905


def story(form="{}"):
    """Other words on every draw, so that no one reply can show a change."""
    return lambda request, rng: form.replace("{}", " ".join(rng.sample(WORDS, 4)))


def habit(old, new):
    return lambda rng: Break([Row(BANNED, story(old), story(new))] * rng.randint(4, 12), drift=True)


BESIDE = [
    Row(YES),
    Row(YES, coin()),
    Row(YES, tipped()),
    Row(YES, "no", "yes"),
    Row(YES, "no"),
    Row(YES, edited=False),
    Row(YES, coin(chance=0.9), turns=2),
    Row(BANNED, "Ok.", "Globex.", exception=accepting("never_say", 'says "Globex"')),
    Row({"criteria": "Helps"}, "doubtful", "doubtful too"),
    Row(YES, dearer=0.9),
]
LABELLED = [
    labelled("a"),
    labelled("b"),
    labelled("a", coin("a")),
    labelled("b", tipped("b")),
    labelled("b", "no", "b"),
    labelled("a", edited=False),
]


@dataclass
class Break:
    """`rows` are all to be listed, unless the break is over a limit on the whole suite."""

    rows: list[Row]
    beside: list[Row] = field(default_factory=lambda: BESIDE + LABELLED)
    gate: dict = field(default_factory=dict)
    drift: bool = False


TOO_LONG = accepting("max_words", "12 words; the limit is 10")
GLOBEX = accepting("never_say", 'says "Globex"')
BREAKS = {
    "a check fails": lambda rng: Break([Row(YES, new="no")] * rng.randint(1, 4)),
    "the nudge breaks the baseline": lambda rng: Break(
        [Row(YES, lambda request, _: "yes" if request.system == OLD else "no", "no")]
    ),
    "the baseline is borderline": lambda rng: Break([Row(YES, tipped(), "no")]),
    "one turn for another": lambda rng: Break(
        [Row(YES, fails_in_turn(1), fails_in_turn(2), turns=2)]
    ),
    "one phrase for another": lambda rng: Break([Row(BANNED, "Globex.", "Initech.")]),
    "far longer than before": lambda rng: Break([Row(SHORT, "word " * 12, "word " * 19)]),
    "far longer than was accepted": lambda rng: Break(
        [Row(SHORT, "Ok.", "word " * 19, exception=TOO_LONG)]
    ),
    "more than was accepted": lambda rng: Break(
        [Row(BANNED, "Ok.", "Globex or Initech.", exception=GLOBEX)]
    ),
    "an exception has expired": lambda rng: Break(
        [Row(BANNED, "Globex.", exception=GLOBEX | {"expires": "2020-01-01"})]
    ),
    "the judge fails it": lambda rng: Break([Row({"criteria": "Helps"}, "good", "bad")]),
    "a label is lost": lambda rng: Break([labelled("c", new="a")] * rng.randint(3, 9)),
    "a few labelled rows changed": lambda rng: Break(
        [labelled("a", new="b")] * rng.randint(1, 3), [*BESIDE, LABELLED[-1]]
    ),
    "under the minimum rate": lambda rng: Break(
        [labelled("a", new="b")] * 2, BESIDE + LABELLED[:2] * 3, {"min_rate": {"label": "99%"}}
    ),
    "one case costs a fortune": lambda rng: Break([Row(YES, dearer=60)], gate={"cost": "+25%"}),
    "a figure changes": lambda rng: Break([Row(BANNED, days(30), days(60))], drift=True),
    "a fix loses the answer": lambda rng: Break(
        [Row(SHORT, f"{days(30)} We hope it helps.", "I like turtles.")], drift=True
    ),
    "a habit: a field is lost": habit('{"text": "{}", "summary": "{}"}', '{"text": "{}"}'),
    "a habit: JSON is fenced": habit('{"text": "{}"}', '```json\n{"text": "{}"}\n```'),
    "a habit: JSON becomes prose": habit('{"text": "{}"}', "Think of {}."),
}


@dataclass
class Scene:
    name: str
    planted: Break
    rows: list[Row]
    settings: dict
    seed: int

    def with_more(self, kind):
        """With a fix, a flaky case or untouched rows, of the break's own category and check."""
        like = replace(self.rows[0], turns=0, dearer=1, exception=None)
        right = like.expect.get("label", "yes")
        wrong = "Globex is bad, " * 4
        more = {
            "a fix": [replace(like, old=wrong, new=right)],
            "a flaky case": [
                replace(like, old=lambda _, rng: rng.choice([right, wrong]), new=None)
            ],
            "untouched rows": [replace(like, old=right, edited=False)] * 12,
        }
        # With more right rows, a set is above its minimum again, as it should be.
        return (
            self
            if self.planted.gate.get("min_rate")
            else replace(self, rows=self.rows + more[kind])
        )

    def is_caught(self, root):
        """Whether the verdict is red, and for the planted break."""
        result = self.compare(Path(root))
        assert not result.problems, result.problems
        if "cost" in self.planted.gate:
            return not result.passed and result.measures.over_limit == ("cost",)
        planted = {str(n) for n in range(len(self.planted.rows))}
        return not result.passed and planted <= {entry.case for entry in result.regressions}

    def compare(self, root):
        randoms = [random.Random(f"{self.seed} {n}") for n in range(len(self.rows))]
        judge = random.Random(self.seed)

        def answer(request):
            if is_to_the_judge(request):
                reply = json.loads(request.messages[-1].content)["reply"]
                passes = judge.random() < 0.8 if "doubtful" in reply else "bad" not in reply
                return json.dumps({"reason": "So it seems.", "pass": passes})
            n, is_new = int(request.messages[-1].content.split()[1]), "Be new." in request.system
            row = self.rows[n]
            reply = row.new if is_new and row.new else row.old
            text = reply if isinstance(reply, str) else reply(request, randoms[n])
            return Reply(text, cost=randoms[n].uniform(0.9, 1.1) * (row.dearer if is_new else 1))

        terms = {"reason": "Intended", "owner": "support-team"}
        exceptions = [
            {"cases": [str(n)], **terms, **row.exception}
            for n, row in enumerate(self.rows)
            if row.exception
        ]
        (root / "backslide.exceptions.yaml").write_text(json.dumps({"exceptions": exceptions}))
        cases = [self._case(n, row, root) for n, row in enumerate(self.rows)]
        return simulate(cases, answer, root, PROMPTS, **JUDGE, **self.settings)

    def _case(self, n, row, root):
        expect = merged({}, row.expect, Data("scene", {}), (), root)
        query = f"{self.seed} {n}"
        case = Case(str(n), query, row.category, variables={"edited": row.edited}, expect=expect)
        return replace(case, turns=(Turn(query, expect),) * row.turns)


ADDITIONS = ("a fix", "a flaky case", "untouched rows")


def scene(seed):
    """The breaks take turns. All else is drawn at random."""
    rng, name = random.Random(f"scene {seed}"), list(BREAKS)[seed % len(BREAKS)]
    planted = BREAKS[name](rng)
    rows = [replace(row, category="planted") for row in planted.rows]
    rows += rng.choices(planted.beside, k=rng.randint(4, 24))
    limits = rng.choice([{}, {"cost": "+25%"}, {"tolerate": True, "limits": {"*": "10%"}}])
    settings = {"gate": limits | planted.gate, "nudge": rng.random() < 0.8}
    settings["drift"] = planted.drift or rng.random() < 0.5
    return Scene(name, planted, rows, settings, seed)
