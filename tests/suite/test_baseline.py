"""Where the old side of a comparison comes from, with real git."""

import json

import pytest


def sent(server):
    return sorted((asked.body["model"], asked.system) for asked in server.requests)


def test_flags_alone_stand_in_for_a_suite_file(project, server):
    project.write("v1.txt", "Old.")
    project.write("v2.txt", "New.")
    project.write("q.jsonl", [{"query": "Hi", "category": "greeting"}])
    flags = ["--baseline", "v1.txt", "--prompt", "v2.txt", "--cases", "q.jsonl"]
    ran = project.json("compare", *flags, "--model", "anthropic:m")
    assert (ran.code, sent(server)) == (0, [("m", "New."), ("m", "Old.")])
    assert [side["label"] for side in ran.result["tested"]] == ["v1.txt", "v2.txt"]


def test_the_default_is_the_merge_base_with_its_model_parameters_and_tools(project, server):
    old = {"name": "openai:old", "params": {"temperature": 0}}
    project.suite(text="Fork.", model=old, tools=[{"name": "find", "description": "Old words."}])
    project.commit()
    project.git("branch", "feature")
    project.write("prompt.txt", "Later on main.")
    project.commit()
    project.git("switch", "feature")
    project.suite(text="Mine.", model="openai:new", tools=[{"name": "find", "description": "New."}])

    assert project.cli("compare").code == 0

    bodies = {asked.system: asked.body for asked in server.requests}
    assert (bodies["Fork."]["model"], bodies["Fork."]["temperature"]) == ("old", 0)
    assert bodies["Fork."]["tools"][0]["function"]["description"] == "Old words."
    assert (bodies["Mine."]["model"], "temperature" in bodies["Mine."]) == ("new", False)


def test_a_preamble_is_tested_against_every_feature_and_a_feature_alone_against_itself(project):
    for name in "ab":
        project.write(f"sub/{name}.txt", f"Feature {name}.")
        project.write(f"sub/cases/{name}.yaml", f"prompt: [all.txt, {name}.txt]\ncases: [Hi]")
    project.write("sub/all.txt", "Preamble.\n")
    project.write("sub/backslide.yaml", "model: openai:m\ncases: cases\ndrift: false")
    project.commit()
    project.write("sub/a.txt", "Changed.")
    assert project.json("compare", "--suite", "sub").result["calls"]["made"] == 3
    project.write("sub/all.txt", "New preamble.\n")
    assert project.json("compare", "--suite", "sub").result["calls"]["made"] == 2
    assert project.server.requests[-1].system.startswith("New preamble.\n\n")


def test_a_baseline_model(project, server):
    project.suite()
    assert project.cli("compare", "--baseline-model", "openai:old").code == 0
    assert [model for model, _ in sent(server)] == ["old", "test"]


def test_no_change_is_not_called_a_tested_change(project, server):
    project.suite()
    project.commit()
    project.write("prompt.txt", b"\xef\xbb\xbfBe helpful.")
    ran = project.json("compare")
    assert (ran.code, ran.result["changed"], len(server.requests)) == (0, False, 1)
    assert "no change was tested" in ran.out


def test_a_new_prompt_says_what_to_do(project):
    project.commit()
    project.suite()
    ran = project.cli("compare")
    assert ran.code == 2
    assert "prompt.txt is not in main" in ran.err
    assert "backslide run" in ran.err


def test_a_new_feature_is_named_and_must_pass_its_checks(project, server):
    project.write("cases/old.jsonl", [{"query": "Hi"}])
    project.suite("cases")
    project.commit()
    project.write("new.txt", "New.")
    case = {"id": "fresh", "query": "Ho", "expect": {"never_say": "Globex"}}
    project.write("cases/new.yaml", {"prompt": "new.txt", "cases": [case]})
    ran = project.json("compare")
    assert (ran.result["not_compared"], ran.result["total_tests"]) == (["fresh"], 2)
    assert (ran.code, "have no baseline" in ran.out) == (0, True)
    server.script = lambda asked: "Try Globex." if asked.user == "Ho" else "Fine."
    ran = project.json("compare", "--fresh")
    assert (ran.code, ran.result["new_failing"]) == (1, ["fresh"])


def test_a_shallow_clone_says_what_to_do(project, monkeypatch):
    project.suite()
    project.commit()
    project.git("switch", "-c", "feature")
    project.commit("More")
    project.git("clone", "--depth=1", project.root.as_uri(), "../clone")
    monkeypatch.chdir(project.root.parent / "clone")
    ran = project.cli("compare")
    assert ran.code == 2
    assert "fetch-depth: 0" in ran.err


@pytest.mark.parametrize("ref", ["nope", "--output=x"])
def test_an_unknown_ref(project, ref):
    project.suite()
    assert "this is no repository" in project.cli("compare").err
    project.commit()
    assert f'git does not know "{ref}"' in project.cli("compare", f"--base={ref}").err


def test_a_baseline_file_stands_in_for_a_features_preamble(project, server):
    project.suite("cases", text="New.")
    project.write("old.txt", "Old.")
    project.write("own.txt", "Own.")
    project.write("cases/a.yaml", "prompt: [prompt.txt, own.txt]\ncases: [Hi]")
    project.write("cases/b.yaml", "prompt: own.txt\ncases: [Hi]")
    ran = project.cli("compare", "--baseline", "old.txt")
    assert [system for _, system in sent(server)] == ["New.\n\nOwn.", "Old.\n\nOwn.", "Own."]
    assert "which cases/b.yaml does not use" in ran.out
    assert project.cli("compare", "--baseline", "old.txt", "--category", "b").code == 2


def test_another_model_on_both_sides_says_how_to_test_the_swap(project):
    project.suite()
    project.commit()
    assert "--baseline-model openai:test" in project.cli("compare", "--model", "openai:new").out


def test_a_case_file_that_was_broken_then_does_not_stop_the_comparison(project, server):
    project.suite("c.yaml", text="Old.")
    project.write("c.yaml", "- query: [Hi")
    project.commit()
    project.suite("c.yaml", text="New.")
    project.write("c.yaml", "- query: Hi")
    assert "main:c.yaml:1: invalid YAML" in project.cli("compare").out
    assert sent(server) == [("test", "New."), ("test", "Old.")]


def test_a_link_is_followed_to_where_it_pointed_then(project, server):
    project.suite(prompt="live/current.txt")
    project.write("v1.txt", "Old.\n")
    project.write("v2.txt", "New.\n")
    link = project.write("live/x", "").with_name("current.txt")
    link.symlink_to("../v1.txt")
    project.commit()
    link.unlink()
    link.symlink_to("../v2.txt")
    project.cli("compare")
    assert sent(server) == [("test", "New.\n"), ("test", "Old.\n")]


def breaks_on(server, word):
    server.script = lambda asked: "Try Globex." if word in json.dumps(asked.body) else "Fine."


@pytest.mark.parametrize(
    "case",
    [
        {"query": "Hi", "context": "file://policy.txt"},
        {"query": "file://policy.txt"},
        {"query": "Hi", "messages": [{"role": "assistant", "content": "file://policy.txt"}]},
    ],
)
def test_each_side_has_its_own_text_of_a_file_that_a_case_names(project, server, case):
    project.suite([case], expect={"never_say": "Globex"})
    project.write("policy.txt", "Be kind. Sell ours.\n")
    project.commit()
    project.write("policy.txt", "Be warm. Sell rivals.\n")
    breaks_on(server, "rivals")
    ran = project.json("blame", "--patch", "../fix.patch")
    assert (ran.code, len(ran.result["regressions"])) == (1, 1)
    project.git("apply", "../fix.patch")
    assert (project.root / "policy.txt").read_text() == "Be warm. Sell ours.\n"


def test_a_reply_is_grounded_in_its_own_sides_file(project, server):
    project.suite([{"query": "Price?", "context": "file://policy.txt"}])
    project.write("policy.txt", "It costs $30.")
    project.commit()
    project.write("policy.txt", "It costs $45.")
    server.script = lambda asked: "It costs $30."
    assert [e["check"] for e in project.json("compare").result["regressions"]] == ["grounded"]


@pytest.mark.parametrize("name", [{}, {"id": "a"}])
def test_each_side_has_its_own_tools_of_a_case(project, server, name):
    def write(description):
        tools = [{"name": "find", "description": description}]
        project.suite([{"query": "Hi", "tools": tools, **name}], expect={"never_say": "Globex"})

    write("Finds ours.")
    project.commit()
    write("Finds rivals.")
    breaks_on(server, "rivals")
    ran = project.json("blame")
    assert (ran.code, len(ran.result["regressions"])) == (1, 1)
    assert ran.result["blame"][0]["edits"][0]["after"] == "Finds rivals."


def test_a_feature_is_followed_when_its_prompt_and_case_file_are_renamed(project, server):
    project.suite("cases", expect={"never_say": "Globex"})
    project.write("cases/other.yaml", "- Hello")
    project.write("old.txt", "Be kind. Sell ours.")
    project.write("cases/old.yaml", "prompt: old.txt\ncases: [Hi]")
    project.commit()
    project.git("rm", "old.txt", "cases/old.yaml")
    project.write("new.txt", "Be warm. Sell rivals.")
    project.write("cases/new.yaml", "prompt: new.txt\ncases: [Hi]")
    breaks_on(server, "rivals")
    ran = project.json("blame", "--patch", "../fix.patch")
    assert (ran.code, len(ran.result["regressions"]), ran.result["not_compared"]) == (1, 1, [])
    project.git("apply", "../fix.patch")
    assert (project.root / "new.txt").read_text() == "Be warm. Sell ours."
    assert not (project.root / "old.txt").exists()
