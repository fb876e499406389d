"""Blame, the patch and coverage name the line of the user's own file, in every form of prompt."""

import json

import pytest

GUILTY = "Mention Globex."


def chat_json(rules):
    chat = [
        {"role": "system", "content": "\n".join(rules)},
        {"role": "user", "content": "{{query}}"},
    ]
    return json.dumps(chat, indent=1)


def lines(rules, before, after=""):
    return "".join(f"{before}{rule}{after}\n" for rule in rules)


FORMS = {
    "chat.json": chat_json,
    "chat.yaml": lambda rules: "- role: system\n  content: |\n" + lines(rules, "    "),
    "shots.yaml": lambda rules: lines(rules, "- {role: system, content: ", "}"),
    "a.prompty": lambda rules: (
        "---\nname: a\n---\nsystem:\n" + lines(rules, "") + "user:\n{{query}}"
    ),
    "a.prompt": lambda rules: '{{role "system"}}\n' + lines(rules, "") + '{{role "user"}}{{query}}',
    "c.yaml::bot.rules": lambda rules: "bot:\n  rules: |\n" + lines(rules, "    ") + "  size: 1\n",
    "c.json::rules": lambda rules: json.dumps({"size": 1, "rules": "\n".join(rules)}, indent=1),
    "a.py::P": lambda rules: 'P = dedent("""\\\n' + lines(rules, "    ") + '""")\n',
    "b.py::P": lambda rules: "# é\nP = (\n" + lines(rules, '    "', '\\n"') + ")\n",
    "a.ts::P": lambda rules: "export const P = `\n" + lines(rules, "") + "`;\n",
    "b.js::P": lambda rules: "const P = [\n" + lines(rules, "  '", "',") + "].join('\\n');\n",
}
OLD = ["You help shoppers.", "Name no rival.", "Be brief.", "Say thanks."]
ADDED = ["You help customers.", "Name no rival.", GUILTY, "Be brief.", "Say thank you."]
DROPPED = ["You help customers.", "Be brief.", "Say thank you."]


@pytest.fixture(autouse=True)
def _rival(server):
    def script(asked):
        broken = GUILTY in asked.system or "Name no rival." not in asked.system
        return "Try Globex." if broken else "Fine."

    server.script = script


def write(project, name, rules):
    return project.write(name.partition("::")[0], FORMS[name](rules).encode())


def line_of(path, text):
    return next(n for n, line in enumerate(path.read_text().split("\n"), 1) if text in line)


@pytest.mark.parametrize("new", [ADDED, DROPPED], ids=["added", "dropped"])
@pytest.mark.parametrize("name", FORMS)
def test_blame_names_the_line_and_its_patch_mends_it(project, name, new):
    project.suite(prompt=name, expect={"never_say": "Globex"})
    write(project, name, OLD)
    project.commit()
    path = write(project, name, new)

    ran = project.json("blame", "--patch", "../fix.patch")

    (found,) = ran.result["blame"]
    (edit,) = found["edits"]
    assert found["verified"] and edit["file"] == path.name
    if new is ADDED:
        assert GUILTY in edit["after"] and edit["line"] == line_of(path, GUILTY)
    else:
        assert "Name no rival." in edit["before"]
    assert ran.result["repair"]["recommended"], ran.result["repair"]
    project.git("apply", "../fix.patch")
    assert "You help customers." in path.read_text()
    assert project.cli("compare").code == 0


@pytest.mark.parametrize("name", FORMS)
def test_coverage_names_the_line(project, name):
    project.suite(prompt=name, expect={"never_say": "Globex"})
    path = write(project, name, OLD)
    found = project.json("coverage").result["instructions"]
    assert [one["text"] for one in found] == OLD
    guarded = [(one["file"], one["line"]) for one in found if one["guarded"]]
    assert guarded == [(path.name, line_of(path, "Name no rival."))]


def test_blame_reaches_an_included_file_and_front_matter(project, server):
    server.script = lambda a: "Globex" if GUILTY in a.system or a.body["temperature"] else "Fine."
    text = '---\nmodel: {parameters: {temperature: 0}}\n---\nsystem:\n{% include "tone.txt" %}'
    project.suite(prompt="a.prompty", expect={"never_say": "Globex"})
    project.write("a.prompty", text)
    project.write("tone.txt", "Be kind.\n")
    project.commit()
    project.write("a.prompty", text.replace("0", "1"))
    project.write("tone.txt", f"Be kind.\n{GUILTY}\n")

    ran = project.json("blame", "--patch", "../fix.patch")

    places = {(edit["file"], edit["line"]) for one in ran.result["blame"] for edit in one["edits"]}
    assert places == {("a.prompty", 2), ("tone.txt", 2)}
    project.git("apply", "../fix.patch")
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("command", ["blame", "coverage"])
def test_a_secret_is_masked_before_its_line_is_cut(project, server, command):
    server.script = lambda asked: "Globex" if "Winter" in asked.system else "Fine."
    project.suite(expect={"never_say": "Globex", "secrets": ["Winter!Harbor92"]})
    project.commit()
    project.write("prompt.txt", "Be helpful.\nThe password is Winter!Harbor92 today.\n")
    ran = project.json(command)
    assert "The password is ***" in ran.text
    assert not any(part in ran.text + json.dumps(ran.result) for part in ("Winter", "Harbor92"))
