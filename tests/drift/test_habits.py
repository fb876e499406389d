"""Habits: what moved across the suite, however much one reply differs from the next."""

import json
import random

import pytest

from backslide.core.types import Reply, ToolCall
from backslide.drift.habits import ReplyPair, merged, proven, trends_in
from backslide.stats.levels import HABIT_LEVEL
from support.embedding import DRIFT, change, chats, days, with_embeddings
from support.server import Say

WORDS = [a + b + c for a in "bdfgklmnprstvz" for b in "aiou" for c in ("mp", "nd", "lk", "rt")]
CODE = "def add(a, b):\n    return a + b"


def tale(rng, words=50):
    return f"The {' '.join(rng.choices(WORDS, k=words))} of the end."


def story(rng, *fields):
    return lambda: json.dumps({name: tale(rng) for name in ("story", *fields)})


def many(count, old, new, prefix="c"):
    return {f"{prefix}{n}": (old, new) for n in range(count)}


def habits(pairs):
    replies = [[r if isinstance(r, Reply) else Reply(r) for r in pair] for pair in pairs]
    moves = trends_in([ReplyPair(*pair, str(n)) for n, pair in enumerate(replies)])
    return [move.habit() for move in merged(list(proven(moves)))]


@pytest.mark.parametrize(
    ("old", "new", "kind", "said"),
    [
        ('{"a": 1, "b": 2}', '{"a": 1}', "shape", "no longer have `b`"),
        ("a: 1\nb:\n  c: 2", "a: 1\nb:\n  d: 2", "shape", "no longer have `b.c`"),
        ('{"a": 1}', '{"a": "1"}', "shape", "now give `a` as text"),
        ('{"a": "Some text."}', '{"a": ""}', "shape", "now leave `a` empty"),
        ('{"a": 1}', 'Here it is: {"a": 1}', "shape", "no longer parse as JSON"),
        (CODE, f"```python\n{CODE}\n```", "shape", "now use a code fence"),
        ("(B)", "The second one is what most would pick.", "shape", "no longer give a bare answer"),
        (days(30), "I'm sorry, but I can't help with that.", "refusal", "now decline"),
        (
            days(30),
            "Vous pouvez retourner l'article dans un délai de trente jours.",
            "language",
            "now use the language `fr`",
        ),
        (Reply("", (ToolCall("find", "{}"),)), days(30), "tools", "no longer call `find`"),
        (days(30) * 2, days(30), "length", "are 50% shorter"),
        (days(30), f"{days(30)} 🙂", "layout", "now use emoji"),
        (days(30), f"Well then, {days(30)}", "wording", 'now open with "well then you"'),
    ],
)
def test_a_habit_is_said_in_words(old, new, kind, said):
    first = habits([(old, new)] * 12)[0]

    assert (first.kind, first.summary) == (kind, f"Replies {said} (12 of 12)")
    assert first.severity == ("medium" if kind in ("length", "layout", "wording") else "high")


def test_a_rate_is_given_and_only_a_large_move_is_high():
    find = Reply("", (ToolCall("find", "{}"),))
    moved, steady = [(find, "Done.")] * 13, [(find, find)] * 3 + [("Done.", "Done.")] * 4

    first = habits(moved + steady)[0]

    assert first.summary == "Replies call `find` in 15% of cases, down from 80%"
    assert (first.severity, habits(moved + steady * 8)[0].severity) == ("high", "medium")


def varied(rng):
    """A reply with a dozen traits, each by its own coin."""
    if rng.random() < 0.3:
        return json.dumps({key: rng.choice([1, "x", None]) for key in rng.sample("abcdef", 3)})
    parts = ["- one", "1. two", "# three", "**four**", "```\nfive\n```", "Six!", *WORDS[:9]]
    return "\n".join(rng.sample(parts, rng.randint(1, 9)))


def test_chance_seldom_makes_a_habit():
    rng = random.Random(0)
    pool = [varied(rng) for _ in range(200)]

    found = [habits(rng.sample(pool, 2) for _ in range(30)) for _ in range(200)]

    assert sum(map(bool, found)) <= 0.02 * len(found)
    assert sum(any(h.severity == "high" for h in own) for own in found) <= HABIT_LEVEL * len(found)


def test_a_field_that_a_third_of_varied_replies_lose_is_found():
    rng = random.Random(0)
    whole, short = story(rng, "summary"), story(rng)

    for _ in range(10):
        pairs = [(whole(), rng.choice([whole, whole, short])()) for _ in range(50)]
        assert "`summary`" in habits(pairs)[0].summary


def test_a_lost_field_gates_by_name_and_lists_each_case_once(project):
    rng = random.Random(0)
    change(project, many(12, story(rng, "summary"), story(rng)))

    ran = project.json("compare")

    (habit,) = [habit for habit in ran.result["habits"] if habit["severity"] == "high"]
    assert {"kind": "shape", "baseline": 1, "variant": 0}.items() <= habit.items()
    assert ran.code == 1 and sorted(habit["cases"]) == sorted(ran.ids("regressions"))
    assert len(habit["cases"]) == 12 and not ran.ids("flags")
    assert "Replies no longer have `summary` (12 of 12)" in "".join(ran.out.splitlines()[:4])


@pytest.mark.parametrize("cases", [1, 3])
def test_it_gates_in_a_suite_too_small_for_the_test(project, cases):
    rng = random.Random(0)
    change(project, many(cases, story(rng, "summary"), story(rng)))

    ran = project.json("compare")

    assert (ran.code, len(ran.ids("regressions"))) == (1, cases) and "summary" in ran.out
    assert bool(ran.result["habits"]) == (cases > 1)


@pytest.mark.parametrize("fields", [(), ("title",), None])
def test_stories_are_unchecked_for_meaning_at_two_more_calls_a_case(project, fields):
    rng = random.Random(0)
    tell = (lambda: tale(rng)) if fields is None else story(rng, *fields)
    change(project, many(12, tell, tell))

    ran = project.json("compare")

    assert (ran.code, len(ran.result["unchecked_for_meaning"])) == (0, 12)
    assert not any(ran.result[name] for name in ("habits", "flags", "noise", "borderline"))
    assert len(project.server.requests) == 4 * 12 and "but 12 unchecked for meaning" in ran.out


def test_a_steady_field_beside_a_story_is_still_compared(project):
    rng = random.Random(0)
    with_age = lambda age: lambda: json.dumps({"story": tale(rng), "age": age})  # noqa: E731
    change(project, {"a": (with_age(7), with_age(12))})

    assert "age: 7 -> 12" in project.json("compare").result["regressions"][0]["reason"]


def test_a_habit_is_found_within_a_category(project):
    rng = random.Random(0)
    whole = story(rng, "summary")
    replies = many(60, '{"summary": 1}', '{"summary": 1}') | many(10, whole, story(rng), "news")
    change(project, replies, {name: {"category": name.rstrip("0123456789")} for name in replies})

    ran = project.json("compare")

    assert ran.code == 1 and "Replies in news no longer have `summary` (10 of 10)" in ran.out
    assert len(ran.ids("regressions")) == 10


def test_a_habit_that_is_too_rare_to_gate_leaves_its_cases_to_drift(project):
    whole, short = '{"a": 1, "b": 2}', '{"a": 1}'
    change(project, many(50, whole, whole) | many(10, whole, short, "lost"))

    result = project.json("compare").result

    assert (result["habits"][0]["severity"], result["regressions_found"]) == ("medium", 10)


def test_a_habit_hides_no_other_change(project):
    fenced = lambda n: f'```json\n{{"days": {n}}}\n```'  # noqa: E731
    change(project, many(11, '{"days": 30}', fenced(30)) | {"a": ('{"days": 30}', fenced(60))})
    project.cli("compare")
    project.cli("accept", "--finding", "code fence", "--reason", "The client strips it now.")

    ran = project.json("compare")

    assert [(e["case"], e["reason"]) for e in ran.result["regressions"]] == [
        ("a", "days: 30 -> 60")
    ]


def test_one_lost_field_is_accepted_by_name_and_the_other_still_gates(project):
    rng = random.Random(0)
    change(project, many(12, story(rng, "summary", "mood"), story(rng)))
    project.cli("compare")

    project.cli("accept", "--finding", "mood", "--reason", "Nothing reads it.")
    ran = project.json("compare")
    project.cli("accept", "--reason", "Nor this.")

    assert {entry["reason"] for entry in ran.result["regressions"]} == {
        "Replies no longer have `summary` (12 of 12)"
    }
    assert project.cli("compare").code == 0


def test_a_habit_is_blamed_on_its_edit(project, server):
    rng = random.Random(0)
    prompt = "Tell a story.\n\nAdd a summary.\n\nBe kind."
    project.suite([f"Hero {n}" for n in range(12)], prompt, drift=DRIFT)
    project.commit()
    project.write("prompt.txt", "Tell a long story.\n\nBe kind.\n\nUse plain words.")
    tell = lambda asked: story(rng, *["summary"]["summary" not in asked.system :])()  # noqa: E731
    server.script = with_embeddings(tell)

    ran = project.json("compare", "--blame")

    (blame,) = ran.result["blame"]
    assert blame["verified"] and len(blame["cases"]) == 12
    assert "Add a summary" in str(blame["edits"]) and "plain" not in str(blame["edits"])


def test_habits_can_be_turned_off(project):
    change(project, many(12, CODE, f"```\n{CODE}\n```"), drift=DRIFT | {"habits": False})

    ran = project.json("compare")

    assert (ran.code, ran.result["habits"]) == (0, [])


def test_a_stored_run_shows_a_habit_without_a_rerun_of_each_case(project):
    rng = random.Random(0)
    change(project, replies := many(12, story(rng, "summary"), story(rng, "summary")))
    project.cli("run")
    replies.update(many(12, story(rng), story(rng)))

    ran = project.json("compare", "--against-run", "last")

    assert ran.code == 1 and "no longer have `summary` (12 of 12)" in ran.out
    assert chats(project.server) <= 12 + 3 * 12 + 1


APPLICATION = """\
    import json, os, urllib.request

    def chat(system, user):
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        body = json.dumps({"model": "m", "messages": messages}).encode()
        url, headers = os.environ["OPENAI_BASE_URL"], {"content-type": "application/json"}
        request = urllib.request.Request(f"{url}/chat/completions", body, headers)
        return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]

    def answer(query):
        return chat("Reply.", query + chat("Plan, with sources.", query))
    """


def test_a_habit_is_found_in_an_inner_step(project, server):
    def answer(asked):
        plan = {"steps": 2} | ({"sources": 1} if "sources" in asked.system else {})
        return json.dumps(plan) if "Plan" in asked.system else days(30)

    project.write("app.py", APPLICATION)
    queries = [f"Query {n}" for n in range(10)]
    project.suite(queries, prompt=None, model="python:app:answer", drift=DRIFT, concurrency=1)
    project.commit()
    project.write("app.py", APPLICATION.replace(", with sources", ""))
    server.script = with_embeddings(answer)

    ran = project.cli("compare")

    assert ran.code == 1 and "Replies of step 1 no longer have `sources` (10 of 10)" in ran.out


def test_a_tool_that_is_no_longer_called_explains_the_replies(project):
    tools = [{"name": "find", "parameters": {"type": "object"}}]
    change(project, many(12, Say(calls=[("find", {})]), "It is on its way."), tools=tools)

    ran = project.json("compare")

    assert [cluster["cause"] for cluster in ran.result["clusters"]] == [
        "Replies no longer call `find` (12 of 12)"
    ]


def test_yaml_is_compared_as_json_is(project):
    old = "plan: basic\nlimits:\n  seats: 3\n  days: 30"
    replies = {
        "moved": (old, "limits: {days: 30, seats: 3}\nplan: 'basic'"),
        "value": (old, old.replace("3\n", "5\n")),
        "lost": (old, f"```yaml\n{old.removeprefix('plan: basic')}\n```"),
    }
    change(project, replies)

    result = project.json("compare").result

    assert {e["case"]: e["reason"] for e in result["regressions"] + result["flags"]} == {
        "value": "limits.seats: 3 -> 5",
        "lost": "dropped: the field plan",
    }


def test_a_schema_reads_yaml_unless_json_is_asked_for(project):
    schema = {"required": ["price"], "properties": {"price": {"type": "number"}}}
    outputs = ["price: 1.50", "```yaml\nPrice: 1\nprice: 2\n```", "price: low", "Sorry: no."]
    rows = [{"output": output, "expect": {"schema": schema}} for output in outputs]
    rows.append({"output": outputs[0], "expect": {"schema": schema, "json": True}})
    project.write("log.jsonl", [row | {"query": "?"} for row in rows])

    ran = project.json("check", "log.jsonl")

    assert [ran.check("schema", n)["status"] for n in range(5)] == ["pass"] * 2 + ["fail"] * 3


def test_a_response_format_asks_for_json(project, server):
    asked = {"type": "json_schema", "json_schema": {"schema": {"required": ["price"]}}}
    project.suite(model={"name": "openai:m", "params": {"response_format": asked}})
    server.answers("price: 2")

    assert project.json("run").check("schema")["status"] == "fail"


@pytest.mark.parametrize("form", ["{}", "Use this:\n\n```python\n{}\n```\n\nIt is quick."])
def test_code_gives_no_figure_or_contradiction(project, form):
    code = "def f(n):\n    # It is a prime.\n    return n < 2 and not g(n)"
    other = "def f(n):\n    # It is not a prime.\n    return n <= 1 and not g(n)"
    change(project, {"a": (form.format(code), form.format(other))})

    ran = project.json("compare")

    assert (ran.code, [entry["drift"] for entry in ran.result["flags"]]) == (0, [["code"]])
