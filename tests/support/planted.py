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
from backslide.core.types import Case, Message, Reply, Turn
from backslide.core.version import Request
from backslide.results.comparison import Comparison
from backslide.results.history import parsed
from support.coins import simulate
from support.embedding import DRIFT, days, with_embeddings
from support.measured import JUDGE, is_to_the_judge
from support.server import Say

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

    def is_caught(self, root, project=None):
        """Whether the verdict is red, and for the planted break. A `project` runs it as an app."""
        self._write_exceptions(Path(root))
        result = self._behind_the_tap(project) if project else self._simulated(Path(root))
        assert not result.problems, result.problems
        if "cost" in self.planted.gate:
            return not result.passed and result.measures.over_limit == ("cost",)
        planted = {str(n) for n in range(len(self.planted.rows))}
        return not result.passed and planted <= {entry.case for entry in result.regressions}

    def _model(self):
        randoms = [random.Random(f"{self.seed} {n}") for n in range(len(self.rows))]
        judge = random.Random(self.seed)

        def answer(request):
            if is_to_the_judge(request):
                reply = json.loads(request.messages[-1].content)["reply"]
                passes = judge.random() < 0.8 if "doubtful" in reply else "bad" not in reply
                return Reply(json.dumps({"reason": "So it seems.", "pass": passes}), cost=1)
            n, is_new = int(request.messages[-1].content.split()[1]), "Be new." in request.system
            row = self.rows[n]
            reply = row.new if is_new and row.new else row.old
            text = reply if isinstance(reply, str) else reply(request, randoms[n])
            return Reply(text, cost=randoms[n].uniform(0.9, 1.1) * (row.dearer if is_new else 1))

        return answer

    def _write_exceptions(self, root):
        terms = {"reason": "Intended", "owner": "support-team"}
        exceptions = [
            {"cases": [str(n)], **terms, **row.exception}
            for n, row in enumerate(self.rows)
            if row.exception
        ]
        (root / "backslide.exceptions.yaml").write_text(json.dumps({"exceptions": exceptions}))

    def _simulated(self, root):
        def case(n, row):
            expect, query = merged({}, Data("scene", row.expect), root), f"{self.seed} {n}"
            own = {"variables": {"edited": row.edited}, "turns": (Turn(query, expect),) * row.turns}
            return Case(str(n), query, row.category, expect=expect, **own)

        cases = [case(n, row) for n, row in enumerate(self.rows)]
        return simulate(cases, self._model(), root, PROMPTS, **JUDGE, **self.settings)

    def _behind_the_tap(self, project):
        """From the command line, with real processes and a model on loopback."""
        answer = self._model()

        def chat(asked):
            talk = (Message(m["role"], m["content"]) for m in asked.messages[1:])
            reply = answer(Request(asked.system, tuple(talk)))
            return Say(reply.text, tokens=(round(1000 * reply.cost), 1))

        def case(n, row):
            asked = {"query": f"{self.seed} {n} {'?' if row.edited else '.'}", "expect": row.expect}
            own = {"turns": [asked] * row.turns} if row.turns else asked
            return {"id": str(n), "category": row.category, **own}

        project.server.script = with_embeddings(chat)
        project.write("app.py", APP.format(url=project.server.url, prompt=OLD))
        settings = JUDGE | self.settings | {"drift": self.settings["drift"] and DRIFT}
        cases = [case(n, row) for n, row in enumerate(self.rows)]
        model = {"name": "python:app:new", "price": {"input": 1, "output": 1}}
        project.suite(cases, prompt=None, model=model, **settings)
        ran = project.json("compare", "--baseline-model", "python:app:old", "--fresh")
        return parsed(ran.result, Comparison, "the result", None)


APP = """
    import json, urllib.request

    def old(messages, more=""):
        messages = [{{"role": "system", "content": {prompt!r} + more}}, *messages]
        body = json.dumps({{"model": "gpt-4o-mini", "messages": messages}}).encode()
        headers = {{"content-type": "application/json"}}
        request = urllib.request.Request("{url}/v1/chat/completions", body, headers)
        with urllib.request.urlopen(request) as response:
            return json.load(response)["choices"][0]["message"]["content"]

    def new(messages):
        return old(messages, " Be new." if messages[-1]["content"].endswith("?") else "")
    """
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
