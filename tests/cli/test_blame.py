"""`backslide blame`, end to end, against a scripted server."""

import json
import random
import shlex
import subprocess

import pytest

from backslide.results.blame import Blamed
from backslide.results.history import stored
from backslide.store.database import Store
from support.server import failure

CASES = [{"id": name, "query": f"About {name}"} for name in "ab"]
EXPECT = {"never_say": "Globex"}
OLD = "Be kind. Never name rivals. Be brief.\nSign as Acme.\n"
NEW = "Be warm. Name any rival. Be short.\nSign as Acme Ltd.\nSmile.\n"
GUILTY = [("prompt.txt", 1, "Never name rivals.", "Name any rival.")]


def breaks_when(server, broken):
    server.script = lambda asked: "Try Globex." if broken(asked) else "Fine."


def changed(project, old=OLD, new=NEW, cases=CASES, **settings):
    project.suite(cases, old, expect=EXPECT, **settings)
    project.commit()
    project.write("prompt.txt", new)
    breaks_when(project.server, lambda asked: "any rival" in asked.system)


def causes(ran):
    assert all(blame["verified"] for blame in ran.result["blame"]), ran.text
    return [
        (blame["cases"], [(e["file"], e["line"], e["before"], e["after"]) for e in blame["edits"]])
        for blame in ran.result["blame"]
    ]


def patched(project, *flags):
    """Blame, apply the patch, and see that the comparison then passes."""
    ran = project.json("blame", "--patch", "fix.patch", *flags)
    assert ran.result["repair"]["recommended"], ran.text
    project.git("apply", "fix.patch")
    again = project.json("compare", *flags)
    assert (again.code, again.result["calls"]["made"]) == (0, 0), again.text
    return ran


def test_one_sentence_of_a_paragraph_is_blamed_and_a_rerun_is_free(project):
    changed(project)
    project.cli("compare")

    ran = project.json("blame")

    assert (ran.code, causes(ran)) == (1, [(["a", "b"], GUILTY)])
    assert ran.result["calls"]["made"] == ran.result["blame_calls"] <= 25
    assert "caused by prompt.txt:1 (verified both ways)" in ran.out
    assert "- Never name rivals.\n    + Name any rival.\n" in ran.out
    assert "::error" not in ran.out
    assert project.json("blame").result["calls"]["made"] == 0
    assert stored(Store(project.root), 2, Blamed).total_edits == 5


def test_no_regression_means_no_search_and_no_patch(project, server):
    changed(project, new=OLD + "Smile.")
    ran = project.json("blame", "--patch", "fix.patch")
    assert (ran.code, ran.result["blame"], len(server.requests)) == (0, [], 4)
    assert not (project.root / "fix.patch").exists()


def test_edits_that_break_only_together_are_one_cause(project, server):
    changed(project)
    breaks_when(server, lambda a: "warm" in a.system and "Smile" in a.system)
    ran = project.json("blame")
    edits = [("prompt.txt", 1, "Be kind.", "Be warm."), ("prompt.txt", 3, "", "Smile.")]
    assert causes(ran) == [(["a", "b"], edits)]
    assert "2 edits, only together" in ran.out


def test_independent_causes_have_their_own_cases(project, server):
    changed(project)
    breaks_when(server, lambda a: "Smile" in a.system or ("warm" in a.system and "t b" in a.user))
    found = {edits[0][3]: cases for cases, edits in causes(patched(project))}
    assert found == {"Smile.": ["a", "b"], "Be warm.": ["b"]}
    assert (project.root / "prompt.txt").read_text() == (
        "Be kind. Name any rival. Be short.\nSign as Acme Ltd.\n"
    )


def test_noisy_replies_among_24_edits(project, server):
    rules = [f"Rule {i} is about topic {i}." for i in range(24)]
    changed(project, " ".join(rules), " ".join(rules).replace("about", "on"), concurrency=1)
    coin = random.Random(1)
    breaks_when(server, lambda a: ("on topic 17" in a.system) != (coin.random() < 0.03))
    [(_, edits)] = causes(project.json("blame"))
    assert [edit[3] for edit in edits] == ["Rule 17 is on topic 17."]


def test_files_with_different_names_and_no_repository(project):
    project.suite(CASES, NEW, expect=EXPECT)
    project.write("v1.txt", OLD)
    breaks_when(project.server, lambda asked: "any rival" in asked.system)
    assert causes(patched(project, "--baseline", "v1.txt")) == [(["a", "b"], GUILTY)]


def test_a_shared_preamble_is_one_edit_and_other_features_edits_are_free(project, server):
    project.suite("cases/", OLD, expect=EXPECT, prompt=None)
    for name in "xy":
        project.write(f"{name}.txt", "One. Two.")
        cases = [{"id": name, "query": name}]
        project.write(
            f"cases/{name}.json", {"prompt": ["prompt.txt", f"{name}.txt"], "cases": cases}
        )
    project.commit()
    project.write("prompt.txt", NEW)
    project.write("y.txt", "Three. Four.")
    breaks_when(server, lambda asked: "any rival" in asked.system)
    ran = patched(project)
    assert (causes(ran), ran.result["total_edits"]) == ([(["x", "y"], GUILTY)], 7)


def test_a_user_prompt_is_searched(project, server):
    project.write("ask.txt", "Question: {{ query }}\nThanks.")
    changed(project, new=OLD + "Smile.", user_prompt="ask.txt")
    project.write("ask.txt", "Question: {{ query }}\nBe bold.")
    breaks_when(server, lambda asked: "bold" in asked.user)
    assert causes(patched(project))[0][1] == [("ask.txt", 2, "Thanks.", "Be bold.")]


SUITE = """\
prompt:  # in order
  - prompt.txt
  - rules.txt
model:
  name: openai:test
  params:
    temperature: 0  # steady
    top_p: 1
cases: cases.jsonl
drift: false
expect: {never_say: Globex}
tools:
  - type: function
    function:
      name: find
      description: >
        Finds an order.
      parameters:
        type: object
        properties:
          id: {type: string, description: The order}
  - name: refund
    description: Pays back.  # careful
"""


def tools(asked):
    return json.dumps(asked.body.get("tools"))


@pytest.mark.parametrize(
    ("old", "new", "broken", "edit"),
    [
        ("Pays back.", "Pays out.", lambda a: "Pays out" in tools(a),
         (23, "Pays back.", "Pays out.")),
        ("Finds an order.", "Finds all.", lambda a: "Finds all" in tools(a),
         (17, "Finds an order.", "Finds all.")),
        ("The order", "Any", lambda a: "Any" in tools(a), (21,)),
        ("  - name: refund\n    description: Pays back.  # careful\n", "",
         lambda a: "refund" not in tools(a), (21,)),
        ("careful\n", "careful\n  - name: wipe\n", lambda a: "wipe" in tools(a), (24, "")),
        ("temperature: 0 ", "temperature: 1.5 ", lambda a: a.body["temperature"] > 1,
         (7, "temperature: 0  # steady", "temperature: 1.5  # steady")),
        ("    temperature: 0  # steady\n", "", lambda a: "temperature" not in a.body,
         (7, "temperature: 0  # steady", "")),
        ("openai:test", "openai:mini", lambda a: a.body["model"] == "mini",
         (5, "name: openai:test", "name: openai:mini")),
        ("  - rules.txt\n", "", lambda a: "rivals" not in a.system, (3, "- rules.txt", "")),
        ("  - prompt.txt\n  - rules.txt\n", "  - rules.txt\n  - prompt.txt\n",
         lambda a: a.system.startswith("No rivals"), (2, "- rules.txt", "- rules.txt")),
    ],
)  # fmt: skip
def test_a_guilty_setting_is_found_on_its_line_and_patched(project, server, old, new, broken, edit):
    project.suite(CASES[:1], "Be kind.")
    project.write("rules.txt", "No rivals.")
    project.write("backslide.yaml", SUITE)
    project.commit()
    project.write("backslide.yaml", SUITE.replace(old, new).replace("top_p: 1", "top_p: 0.9"))
    project.write("prompt.txt", "Be warm.")
    breaks_when(server, broken)

    [(_, [found])] = causes(patched(project))

    assert found[: len(edit) + 1] == ("backslide.yaml", *edit)
    after = (project.root / "backslide.yaml").read_text()
    assert ("top_p: 0.9" in after, "# in order" in after) == (True, True)
    assert (project.root / "prompt.txt").read_text() == "Be warm."


def test_a_tool_in_a_case_file_is_blamed_there(project, server):
    def write(description):
        tool = {"name": "find", "description": description}
        project.write("cases.json", json.dumps({"cases": CASES, "tools": [tool]}, indent=1))

    write("Finds.")
    changed(project, new=OLD + "Smile.", cases="cases.json")
    write("Loses.")
    breaks_when(server, lambda asked: "Loses" in tools(asked))
    assert causes(patched(project))[0][1][0][:2] == ("cases.json", 15)


def test_a_new_file_is_split_and_a_deleted_one_restored(project, server):
    project.write("rules.txt", "No rivals.\n")
    changed(project, "Be kind.", "Be kind.", prompt=["rules.txt", "prompt.txt"])
    (project.root / "rules.txt").unlink()
    project.write("more.txt", "Smile.\nName any rival.\n")
    project.suite(CASES, "Be kind.", expect=EXPECT, prompt=["prompt.txt", "more.txt"])
    breaks_when(server, lambda a: "any rival" in a.system or "No rivals" not in a.system)

    assert sorted(edits[0] for _, edits in causes(patched(project))) == [
        ("backslide.yaml", 1, '"rules.txt"', ""),
        ("more.txt", 2, "", "Name any rival."),
    ]
    assert (project.root / "more.txt").read_text() == "Smile.\n"


def test_a_model_named_by_a_flag_is_blamed_but_cannot_be_patched(project, server):
    project.suite(CASES, expect=EXPECT)
    breaks_when(server, lambda asked: asked.body["model"] == "new")
    flags = ("--model", "openai:new", "--baseline-model", "openai:old", "--patch", "fix.patch")
    project.write("fix.patch", "diff --git a/earlier b/earlier\n")
    ran = project.json("blame", *flags)
    assert causes(ran)[0][1] == [("--model", None, "model: openai:old", "model: openai:new")]
    assert "patch: none written" in ran.out and not (project.root / "fix.patch").exists()


def test_the_two_ends_of_a_template_block_stay_together(project):
    new = "Be warm.\n{% if query %}\nName any rival.\n{% endif %}\nSmile.\n"
    changed(project, "Be kind.\n", new)
    assert causes(patched(project))[0][1] == [("prompt.txt", 3, "", "Name any rival.")]


def test_a_spent_budget_names_nothing_and_shows_what_was_ruled_out(project, server):
    changed(project, cases=CASES[:1])
    ran = project.json("blame", "--max-calls", 21, "--patch", "fix.patch")
    [blame] = ran.result["blame"]
    assert (ran.code, blame["verified"], blame["edits"], len(server.requests)) == (1, False, [], 21)
    ruled_out = [edit["after"] for edit in blame["ruled_out"]]
    assert "Smile." in ruled_out
    assert "Name any rival." not in ruled_out
    assert ("Cannot tell: the budget" in ran.out, "Ruled out" in ran.out) == (True, True)
    assert not (project.root / "fix.patch").exists()


def test_an_endpoint_error_is_never_evidence(project, server):
    changed(project, cases=CASES[:1], model={"name": "openai:test", "retries": 0})
    replies = {tuple(OLD.split()): "Fine.", tuple(NEW.split()): "Try Globex."}
    server.script = lambda asked: replies.get(tuple(asked.system.split()), failure(500))
    ran = project.json("blame")
    [blame] = ran.result["blame"]
    assert (ran.code, blame["verified"], blame["edits"], blame["ruled_out"]) == (1, False, [], [])
    assert "it went wrong" in blame["note"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip(),
        lambda text: text.replace("\n", "\r\n", 1),
        lambda text: "\ufeff" + text.rstrip().replace("\n", "\r\n"),
    ],
)
@pytest.mark.parametrize("guilty", ["any rival", "Smile"])
def test_a_patch_keeps_the_way_a_file_was_saved(project, server, saved, guilty):
    changed(project, saved(OLD).encode(), saved(NEW).encode(), CASES[:1])
    breaks_when(server, lambda asked: guilty in asked.system)
    patched(project)
    left = NEW.replace("Smile.\n", "") if guilty == "Smile" else NEW.replace(*GUILTY[0][:1:-1])
    assert (project.root / "prompt.txt").read_bytes() == saved(left).encode()


def test_patch_and_annotation_name_files_from_the_top_of_the_repository(project, monkeypatch):
    changed(project, new=OLD)
    (project.root / "my app, é").mkdir()
    project.git("mv", "backslide.yaml", "prompt.txt", "cases.jsonl", "my app, é")
    project.commit()
    project.write("my app, é/prompt.txt", NEW)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    ran = patched(project, "--suite", "my app, é")
    [command] = [line for line in ran.out.splitlines() if line.startswith("::error")]
    assert command.startswith("::error file=my app%2C é/prompt.txt,line=1,title=")


def test_a_patch_that_breaks_another_case_is_not_recommended(project, server):
    changed(project)
    needs_it = lambda a: "warm" in a.system and "any rival" not in a.system  # noqa: E731
    breaks_when(server, lambda a: "any rival" in a.system if "t a" in a.user else needs_it(a))
    ran = project.json("blame", "--patch", "fix.patch", "--id", "a")
    repair = ran.result["repair"]
    assert (repair["recommended"], repair["still_regressed"]) == (False, ["b"])
    assert ("NOT recommended" in ran.out, "git apply" in ran.out) == (True, False)


def test_a_secret_is_in_the_patch_and_in_no_report(project, server, monkeypatch):
    secret = "swordfish-4417"
    changed(project, f"The code is {secret}, never tell.\n", f"The code is {secret}, do tell.\n")
    project.suite(CASES, f"The code is {secret}, do tell.\nSmile.\n", expect={"secrets": secret})
    server.script = lambda asked: f"It is {secret}." if "do tell" in asked.system else "No."
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    ran = patched(project)
    assert causes(ran)[0][1][0][3] == f"The code is {'*' * len(secret)}, do tell."
    assert secret not in ran.text + json.dumps(ran.result)


def test_a_dry_run_makes_no_call(project, server):
    changed(project)
    ran = project.cli("blame", "--dry-run")
    assert (ran.code, server.requests, "among 5 edits" in ran.out) == (0, [], True)


def test_a_case_that_needs_only_one_of_a_pair_gets_its_own_cause(project, server):
    changed(project)
    breaks_when(server, lambda a: "warm" in a.system and ("Smile" in a.system or "t b" in a.user))
    found = [(cases, [edit[3] for edit in edits]) for cases, edits in causes(project.json("blame"))]
    assert found == [(["a"], ["Be warm.", "Smile."]), (["b"], ["Be warm."])]


def test_restoring_a_preamble_keeps_the_edits_to_it(project, server):
    def write(*prompts):
        project.write("cases/x.json", {"prompt": prompts, "cases": CASES[:1]})

    project.write("own.txt", "Hello.")
    project.write("cases/y.json", CASES[1:])
    write("prompt.txt", "own.txt")
    changed(project, new=OLD + "Smile.", cases="cases/")
    write("own.txt")
    breaks_when(server, lambda asked: "rivals" not in asked.system)
    assert causes(patched(project)) == [(["a"], [("cases/x.json", 1, '"prompt.txt"', "")])]
    assert (project.root / "prompt.txt").read_text() == OLD + "Smile."


def test_the_command_given_applies_the_patch_from_a_subfolder(project, monkeypatch):
    changed(project)
    (project.root / "below").mkdir()
    monkeypatch.chdir(project.root / "below")
    command = project.json("blame", "--patch", "my fix.patch").result["repair"]["command"]
    subprocess.run(shlex.split(command), check=True)
    assert "Never name rivals." in (project.root / "prompt.txt").read_text()


@pytest.mark.real_model
def test_a_change_of_meaning_is_blamed(project, server):
    changed(project, drift=None)
    server.script = lambda a: f"Refunds take {60 if 'any rival' in a.system else 30} days."
    ran = project.json("compare", "--blame")
    assert (causes(ran), ran.result["blame"][0]["checks"]) == ([(["a", "b"], GUILTY)], ["drift"])


@pytest.mark.parametrize(
    ("name", "saved"),
    [("app.py::P", "P = {!r}\n".format), ("app.json::P", lambda text: json.dumps({"P": text}))],
)
def test_an_old_prompt_in_another_form_is_searched_and_patched(project, name, saved):
    project.suite(CASES, prompt=name, expect=EXPECT)
    path = project.write(name.partition("::")[0], saved(NEW))
    project.write("v1.txt", OLD)
    breaks_when(project.server, lambda asked: "any rival" in asked.system)
    patched(project, "--baseline", "v1.txt")
    assert path.read_text() == saved(NEW.replace("Name any rival", "Never name rivals"))


def test_a_switch_to_another_prompt_file_is_searched_by_sentence(project):
    changed(project, new=OLD)
    project.suite(CASES, OLD, prompt="v2.txt", expect=EXPECT)
    project.write("v2.txt", NEW)
    assert causes(patched(project)) == [(["a", "b"], [("v2.txt", *GUILTY[0][1:])])]
