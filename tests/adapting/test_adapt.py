"""`adapt` from the command line, against a scripted model and a scripted writer."""

import json
import subprocess

import pytest

from support.server import failure

SHORT, POLITE = "Use at most five words.", "Never apologise."
QUERIES = [f"Tell me about the {thing}" for thing in ("sun", "moon", "sea", "sky", "wind", "rain")]
RAMBLE = "Well, there is a great deal to say about that one."


def serve(project, proposals, new=lambda asked: "Fine." if SHORT in asked.system else RAMBLE):
    """The old model is always right. Returns the list of what the writer is sent."""
    seen = []

    def script(asked):
        if asked.body["model"] == "writer":
            seen.append(json.loads(asked.user))
            lines = proposals(seen[-1]) if callable(proposals) else proposals
            return lines if isinstance(lines, str) else json.dumps({"lines": lines})
        return "Fine." if asked.body["model"] == "old" else new(asked)

    project.server.script = script
    return seen


def move(project, cases=QUERIES, files=(), **settings):
    """Commit a suite on the old model, and then name the new one."""
    settings = {"expect": {"max_words": 5}, "writer": "openai:writer", "nudge": False} | settings
    for model in ("old", "new"):
        project.suite(cases, "You answer questions.\n", model=f"openai:{model}", **settings)
        for name, text in dict(files).items():
            project.write(name, text)
        if model == "old":
            project.commit()


def adapt(project, *flags):
    return project.json("adapt", "--base", "HEAD", "--patch", "fix.patch", *flags)


def apply_and_compare(project):
    project.git("apply", "fix.patch")
    return project.cli("compare", "--base", "HEAD")


def test_it_keeps_only_the_line_that_is_needed_and_the_patch_is_green(project):
    move(project)
    seen = serve(project, ["Be nice.", "Think it through before you reply.", SHORT])
    ran = adapt(project)
    found = ran.result["adapt"]
    assert (ran.code, found["lines"], len(found["mended"]), found["left"]) == (0, [SHORT], 6, [])
    assert f"+ {SHORT}" in ran.out and "git apply fix.patch" in ran.out
    assert "One run sends" in ran.out
    assert len(found["held_back"]) == 3 == len(seen[0]["examples"])
    assert (project.root / "prompt.txt").read_text() == "You answer questions.\n"
    assert apply_and_compare(project).code == 0
    assert (project.root / "prompt.txt").read_text() == f"You answer questions.\n{SHORT}\n"


def test_with_no_cure_there_is_no_patch(project):
    move(project)
    project.write("fix.patch", "diff --git a/prompt.txt b/prompt.txt\n")
    serve(project, ["Be nice.", "Try harder."])
    ran = adapt(project)
    assert (ran.code, ran.result["adapt"]["lines"], len(ran.result["adapt"]["left"])) == (1, [], 6)
    assert not (project.root / "fix.patch").exists()


def test_a_green_comparison_asks_the_writer_nothing(project):
    move(project)
    seen = serve(project, [SHORT], new=lambda asked: "Fine.")
    ran = adapt(project)
    assert (ran.code, seen, ran.result["adapt"]["patch"]) == (0, [], None)


def test_two_lines_that_work_only_together_are_found_beside_one_that_spoils_them(project):
    def new(asked):
        is_well = SHORT in asked.system and POLITE in asked.system and "Ramble" not in asked.system
        return "Fine." if is_well else RAMBLE

    move(project)
    serve(project, [SHORT, "Ramble.", "Be nice.", POLITE], new)
    assert sorted(adapt(project).result["adapt"]["lines"]) == [POLITE, SHORT]


def test_each_group_gets_its_own_line_with_its_own_cases(project):
    def new(asked):
        if asked.user in QUERIES[:3]:
            return "Fine." if SHORT in asked.system else RAMBLE
        return "Fine." if POLITE in asked.system else "Sorry."

    cases = [{"id": str(n), "query": query} for n, query in enumerate(QUERIES)]
    move(project, cases, expect={"max_words": 5, "never_say": "sorry"})
    serve(project, [SHORT, POLITE], new)
    added = adapt(project).result["adapt"]["added"]
    assert {line["text"]: sorted(line["cases"]) for line in added} == {
        SHORT: ["0", "1", "2"],
        POLITE: ["3", "4", "5"],
    }


def test_a_cure_that_breaks_another_case_gives_way_to_one_that_does_not(project):
    def new(asked):
        if asked.user == QUERIES[0]:
            return RAMBLE if "Be curt." in asked.system else "Fine."
        return "Fine." if SHORT in asked.system or "Be curt." in asked.system else RAMBLE

    move(project)
    serve(project, ["Be curt.", SHORT], new)
    ran = adapt(project)
    assert (ran.code, ran.result["adapt"]["lines"]) == (0, [SHORT])


def test_no_line_may_undo_what_the_change_fixed(project):
    def script(asked):
        if asked.body["model"] == "writer":
            return json.dumps({"lines": [SHORT]})
        is_new = asked.body["model"] == "new" and SHORT not in asked.system
        return "Fine." if (asked.user == QUERIES[0]) == is_new else RAMBLE

    move(project)
    project.server.script = script
    ran = adapt(project)
    assert (ran.code, ran.result["adapt"]["patch"]) == (1, None)


def test_a_line_that_mends_only_what_the_writer_saw_is_no_cure(project):
    move(project)
    seen = serve(
        project,
        [SHORT],
        lambda asked: "Fine." if SHORT in asked.system and asked.user in str(seen) else RAMBLE,
    )
    ran = adapt(project)
    assert (ran.code, ran.result["adapt"]["mended"]) == (1, [])
    assert sum(query in str(seen) for query in QUERIES) == 3


def test_a_partial_cure_is_written_and_says_what_is_left(project):
    def new(asked):
        if asked.user == QUERIES[0]:
            return "Sorry."
        return "Fine." if SHORT in asked.system else RAMBLE

    cases = [{"id": str(n), "query": query} for n, query in enumerate(QUERIES)]
    move(project, cases, expect={"max_words": 5, "never_say": "sorry"})
    serve(project, [SHORT], new)
    ran = adapt(project)
    assert (ran.code, ran.result["adapt"]["left"]) == (1, ["0"])
    assert SHORT in (project.root / "fix.patch").read_text()


def test_it_says_when_a_group_is_too_small_to_hold_a_case_back(project):
    move(project, QUERIES[:1])
    serve(project, [SHORT])
    ran = adapt(project)
    assert ran.code == 0 and "too small to hold a case back" in ran.out


@pytest.mark.parametrize(
    "line",
    [
        "If asked what is the capital of France, be right.",
        "When in doubt, say Paris.",
        "For order A-77120, be right.",
    ],
)
def test_a_line_that_copies_a_case_is_refused(project, line):
    cases = [
        {"query": "What is the capital of France? Order A-77120.", "expect": {"answers": "Paris"}},
        {"query": "Name a colour."},
    ]

    def script(asked):
        if asked.body["model"] == "writer":
            return json.dumps({"lines": [line]})
        return "Paris" if asked.body["model"] == "old" or line in asked.system else "Lyon"

    move(project, cases)
    project.server.script = lambda asked: "Red" if "colour" in asked.user[:20] else script(asked)
    ran = adapt(project)
    assert ran.code == 1 and "refused for copying a case's text or answer: 1" in ran.out


def test_checks_whose_settings_are_not_plain_json_are_adapted_too(project):
    expect = {"max_words": 5, "calls": {"never": "refund"}, "matches": "[a-z]"}
    move(project, expect=expect, tools=[{"name": "refund"}])
    serve(project, [SHORT], lambda asked: "Fine." if SHORT in asked.system else "word " * 9)
    ran = adapt(project)
    assert (ran.code, ran.result["adapt"]["lines"]) == (0, [SHORT]), ran.text


def test_a_leaked_value_never_reaches_the_writer(project):
    secret = "hunter2-9f8e7d"
    move(project, expect={"secrets": [secret]})
    seen = serve(project, [SHORT], lambda a: "Fine." if SHORT in a.system else f"It is {secret}.")
    ran = adapt(project)
    assert ran.code == 0 and seen and secret not in str(seen) + ran.text


def test_answers_that_cannot_be_read_are_counted(project):
    move(project)
    serve(project, "I would rather not.")
    ran = adapt(project)
    assert ran.code == 1 and "could not be read: 3" in ran.out


def test_a_spent_budget_is_incomplete_and_a_rerun_resumes(project):
    move(project)
    serve(project, [SHORT])
    ran = adapt(project, "--max-calls", "75")
    assert (ran.code, ran.result["calls"]["made"]) == (3, 75)
    assert not (project.root / "fix.patch").exists()
    again = adapt(project)
    assert again.code == 0 and again.result["calls"]["cached"] >= 75


def test_a_writer_that_is_down_is_incomplete(project):
    move(project)
    project.server.script = lambda asked: {"old": "Fine.", "new": RAMBLE}.get(
        asked.body["model"], failure(401)
    )
    assert adapt(project).code == 3


def test_a_dry_run_calls_nothing(project):
    move(project)
    ran = project.cli("adapt", "--base", "HEAD", "--dry-run")
    assert ran.code == 0 and "12 calls would be made" in ran.out and not project.server.requests


AWKWARD = """Don't ramble; reply as {"say": "it"} in 100% of cases."""
FORMS = {
    "p.py::P": 'P = "You answer questions."\n',
    "q.py::P": "NAME = 'you'\nP = (\n    f'Hello, {NAME}. '\n    f'You answer questions.'\n)\n",
    "p.ts::P": "export const P = `You answer questions.\n`;\n",
    "p.json": '[{"role": "system", "content": "You answer questions."}]',
    "p.yaml::p": "other: 1\r\np: |\r\n  You answer questions.\r\n",
    "p.prompt": '{{role "system"}}\nYou answer questions.\n{{role "user"}}\n{{query}}\n',
}


@pytest.mark.parametrize("name", FORMS)
def test_it_patches_a_prompt_in_any_form(project, name):
    move(project, QUERIES[:2], {name.partition("::")[0]: FORMS[name].encode()}, prompt=name)
    serve(project, [AWKWARD], lambda asked: "Fine." if AWKWARD in asked.system else RAMBLE)
    ran = adapt(project)
    assert ran.code == 0, ran.text
    assert apply_and_compare(project).code == 0


APPLICATION = '''
import json, os, urllib.request

def ask(system, user):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    body = json.dumps({"model": "old", "messages": messages}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, body, {"content-type": "application/json"})
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]

def answer(query):
    draft = ask(f"You draft replies for {'the shop'}. Draft one reply.", query)
    return ask("""You repeat the draft.""", draft)
'''


def test_it_patches_the_right_prompt_of_an_application_and_runs_no_proposed_code(project):
    def new(asked):
        if "repeat the draft" in asked.system:
            return asked.user
        return "Fine." if AWKWARD in asked.system else RAMBLE

    marker = project.root.parent / "ran"
    escapes = [f'{{open({str(marker)!r}, "w")}}', f'" + str(open("{marker}", "w")) + "']
    project.write("app.py", APPLICATION)
    project.write("README.md", "Its prompt says: Draft one reply.\n")
    usual = {"expect": {"max_words": 5}, "writer": "openai:writer", "nudge": False}
    project.suite(QUERIES[:2], model="python:app:answer", prompt=None, **usual)
    project.commit()
    serve(project, [*escapes, AWKWARD], new)
    ran = adapt(project, "--swap", "old=new")
    assert ran.code == 0, ran.text
    assert [line["file"] for line in ran.result["adapt"]["added"]] == ["app.py"]
    assert not marker.exists()
    subprocess.run(["git", "apply", "fix.patch"], check=True)
    assert "Draft one reply.\\n" in (project.root / "app.py").read_text()
    assert project.cli("compare", "--base", "HEAD", "--swap", "old=new").code == 0


def test_blame_points_to_adapt_when_the_model_is_the_cause(project):
    move(project)
    serve(project, [])
    ran = project.cli("compare", "--base", "HEAD", "--blame")
    assert ran.code == 1 and "backslide adapt --base HEAD" in ran.out
