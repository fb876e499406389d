"""What a side gets of the files that git ignores, and what it builds for itself."""

import os
import sqlite3
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

PYTHON = sys.executable
HAS_LAMPS = {"type": "contains", "value": "lamps"}
ADAPTER = "from bot import reply\ndef answer(query): return reply()\n"


def application(project, app, ignore="", **model):
    model = {"name": "python:app:answer", "retries": 0} | model
    project.suite(prompt=None, model=model, expect={"never_say": "Globex"})
    project.write("app.py", app)
    project.write(".gitignore", "\n".join([".env", *ignore.split()]))
    project.commit()
    project.write("README.md", "A change.")


def problems(ran):
    return " ".join(ran.result["problems"])


@pytest.mark.parametrize(
    ("ignore", "path", "code"),
    [
        ("data/", "'data/app.db'", 0),
        ("*.db", "'data/app.db'", 0),
        ("*.db", "os.environ['DATABASE_URL'].removeprefix('sqlite:///')", 0),
        ("*.db", "open('.env').read().partition('=')[2]", 0),
        ("*.db", "{absolute!r}", 0),
        ("*.db", "os.environ['BACKSLIDE_WORKING_TREE'] + '/data/app.db'", 3),
        ("data", "'data/app.db'", 0),
    ],
)
def test_old_code_cannot_drop_the_users_table(project, monkeypatch, tmp_path, ignore, path, code):
    database = project.root / "data/app.db"
    if ignore == "data":
        (tmp_path / "disk").mkdir()
        Path("data").symlink_to(tmp_path / "disk")
    database.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("CREATE TABLE orders (id)")
    monkeypatch.setenv("DATABASE_URL", f"sqlite:///{database}")
    project.write(".env", f"DB={database}")
    old = f"""\
        import os, sqlite3
        def answer(query):
            sqlite3.connect({path.format(absolute=str(database))}).execute("DROP TABLE orders")
            return "Fine."
        """
    application(project, old, ignore)
    project.write("app.py", "def answer(query): return 'Fine.'")
    before = database.read_bytes()
    ran = project.cli("compare")
    assert (ran.code, database.read_bytes()) == (code, before), ran.text


def test_what_is_too_large_to_copy_must_be_shared(project):
    app = "import os\ndef answer(_): return os.path.realpath('data/index') + open('data/a').read()"
    application(project, app, "data/")
    project.write("data/a", "")
    os.truncate(project.write("data/index", ""), 10**9)
    ran = project.cli("compare")
    assert ran.code == 2 and "`share: [data]`" in " ".join(ran.err.split())

    application(project, app, "data/", share=["data/index"])
    project.write("README.md", "Another.")
    project.write("cases.jsonl", [{"query": "a", "expect": {"contains": str(project.root)}}])
    ran = project.json("compare")
    assert (ran.code, ran.result["fixes"]) == (0, []), ran.text


BUILD = """\
    import os, shutil
    assert not os.path.exists("gen")
    os.mkdir("gen")
    shutil.copy("prompts.in", "gen/prompts.py")
    """


@pytest.mark.parametrize(
    ("model", "code"),
    [({}, 3), ({"share": "gen"}, 0), ({"setup": f"{PYTHON} build.py"}, 1)],
)
@pytest.mark.parametrize("name", ["python:app:answer", f"command:{PYTHON} app.py"])
def test_a_rebuilt_file_is_a_regression_or_excuses_nothing(project, name, model, code):
    project.write("prompts.in", "TEXT = 'Fine.'")
    project.write("build.py", BUILD)
    app = "from gen.prompts import TEXT\ndef answer(query): return TEXT\nprint(TEXT)"
    application(project, app, "gen/", name=name, **model)
    for file in ("prompts.in", "gen/prompts.py"):
        project.write(file, "TEXT = 'Try Globex.'")
    ran = project.json("compare")
    assert ran.code == code, ran.text
    assert code != 3 or "share: [gen]" in problems(ran)


@pytest.mark.parametrize(
    ("rebuilt", "mode", "code"), [(True, "r", 3), (False, "r", 0), (True, "r+", 0)]
)
def test_data_made_after_the_change_may_hide_it_unless_it_is_state(project, rebuilt, mode, code):
    app = f"""\
        def answer(query):
            with open("index.txt", {mode!r}) as file:
                text = file.read(7)
                file.writable() and file.write("seen")
            return text
        """
    application(project, app, "index.txt")
    index = project.write("index.txt", "60 days")
    if not rebuilt:
        os.utime(index, (1, 1))
    ran = project.json("compare")
    assert (ran.code, "share: [index.txt]" in problems(ran)) == (code, code == 3), ran.text


def test_an_ignored_file_that_the_baseline_never_read_is_no_doubt(project):
    application(project, "def answer(query): return open('.env').read()", "notes/")
    project.write(".env", "Try Globex.")
    probe = project.write("notes/todo", "Mend it.")
    os.utime(probe, (1, 1))
    probe.read_bytes()
    keeps_access_times = probe.stat().st_atime != 1
    assert project.cli("compare").code == (0 if keeps_access_times else 3)


@pytest.mark.parametrize(("model", "code"), [({}, 3), ({"setup": "true"}, 1)])
def test_a_command_that_spells_out_todays_path_excuses_nothing(project, model, code):
    project.write("run.sh", f"cat {project.root}/reply.txt")
    project.write("reply.txt", "Fine.")
    application(project, "", name="command:sh run.sh", **model)
    project.write("reply.txt", "Try Globex.")
    ran = project.json("compare")
    assert (ran.code, "run.sh" in problems(ran)) == (code, code == 3)


def wheel(folder, version, text):
    about = f"lamps-{version}.dist-info"
    with zipfile.ZipFile(folder / f"lamps-{version}-py3-none-any.whl", "w") as file:
        file.writestr("lamps.py", f"TEXT = {text!r}")
        file.writestr(
            f"{about}/METADATA", f"Metadata-Version: 2.1\nName: lamps\nVersion: {version}"
        )
        file.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        file.writestr(f"{about}/RECORD", "")


def test_an_upgrade_is_compared_and_never_installed_for_the_user(project, tmp_path):
    wheel(tmp_path, 1, "Fine.")
    wheel(tmp_path, 2, "Try Globex.")
    project.write("requirements.txt", "lamps==1")
    setup = f"pip install --no-index --find-links {tmp_path} -r requirements.txt"
    application(project, "from lamps import TEXT\ndef answer(query): return TEXT", setup=setup)
    project.write("requirements.txt", "lamps==2")
    ran = project.cli("compare")
    assert ran.code == 1, ran.text
    assert not list(Path(sys.prefix).glob("lib/*/site-packages/lamps*"))


@pytest.mark.parametrize(
    ("name", "old", "new", "line"),
    [
        ("requirements.txt", "lamps==1", "lamps==2", "setup: pip install -r requirements.txt"),
        ("requirements.txt", "a\nb", "# Sorted\nb\na  # why", None),
        ("uv.lock", "a", "b", "setup: uv sync"),
        ("pyproject.toml", "project.dependencies = []", "project.dependencies = ['a']", "setup:"),
        ("pyproject.toml", "tool.ruff.fix = true", "tool.ruff.fix = false", None),
        ("package.json", "{}", '{"dependencies": {"a": "2"}}', None),
    ],
)
def test_other_packages_need_a_setup(project, name, old, new, line):
    project.write(name, old)
    application(project, "def answer(query): return 'Fine.'")
    project.write(name, new)
    ran = project.json("compare")
    assert ran.code == (3 if line else 0) and (line or "") in problems(ran)


def test_setup_finds_no_packages_of_the_other_side_and_its_own_environment_is_used(project):
    setup = "test ! -e node_modules && test -e .env && python -m venv --without-pip .venv"
    app = "import sys\ndef answer(query): return sys.prefix + open('data/a').read()"
    application(project, app, "node_modules/ .venv/ data/", setup=setup)
    for name in (".env", "node_modules/a/index.js", "data/a"):
        project.write(name, "")
    assert project.json("run").result["cases"][0]["output"].endswith("/.venv")
    assert not Path(".venv").exists()


def test_a_setup_that_fails_is_run_once_and_leaves_the_run_incomplete(project, tmp_path):
    setup = f"echo >> {tmp_path}/runs; echo no such package >&2; exit 1"
    application(project, "", name="command:echo Fine.", setup=setup, retries=2)
    project.write("cases.jsonl", [{"query": query} for query in "abc"])
    ran = project.json("run")
    assert ran.code == 3 and "no such package" in problems(ran)
    assert (tmp_path / "runs").read_text() == "\n"


@pytest.mark.parametrize(("text", "code"), [("Good.", 0), ("Try Globex.", 1)])
@pytest.mark.parametrize(
    "model", ["python:evals.adapter:answer", f"command:{PYTHON} -m evals.adapter"]
)
def test_a_new_adapter_runs_on_the_old_code(project, model, text, code):
    project.write("bot.py", "def reply(): return 'Fine.'")
    project.commit()
    project.write("evals/helper.py", ADAPTER)
    project.write("evals/adapter.py", "from evals.helper import answer\nprint(answer(''))")
    project.suite(prompt=None, model=model, expect={"never_say": "Globex"})
    project.write("bot.py", f"def reply(): return {text!r}")
    ran = project.json("compare", "--blame")
    blamed = [edit["file"] for found in ran.result["blame"] or () for edit in found["edits"]]
    assert (ran.code, blamed) == (code, ["bot.py"] * code), ran.text


def test_a_nested_clone_reaches_the_baseline_and_a_lost_mode_is_a_change(project):
    project.write("run.sh", "if [ -x hook ]; then cat kit/reply; else echo Globex; fi")
    project.write("hook", "").chmod(0o755)
    application(project, "", name="command:sh run.sh")
    Path("README.md").unlink()
    project.write("kit/reply", "Fine.")
    project.git("init", "kit")
    Path("hook").chmod(0o644)
    assert project.cli("compare").code == 1


def test_each_side_compiles_its_code_once_and_outside_the_checkout(project, tmp_path):
    main = f"""\
        import sys
        def note(event, arguments):
            if event == "compile" and str(arguments[1]).endswith("app.py"):
                open("{tmp_path}/compiled", "a").write(".")
        sys.addaudithook(note)
        import app
        print("Fine.")
        """
    project.write("main.py", main)
    application(project, "", name=f"command:{PYTHON} main.py")
    project.write("cases.jsonl", [{"query": query} for query in "abc"])
    assert project.cli("compare", "--concurrency", "1").code == 0
    assert (tmp_path / "compiled").read_text() == ".." and not Path("__pycache__").exists()


def test_windows_needs_no_symbolic_link(tmp_path, monkeypatch):
    from types import SimpleNamespace

    from backslide.programs.ignored import Ignored

    (top := tmp_path / "top/node_modules/a").mkdir(parents=True)
    (tmp_path / "top/big").write_text("x")
    junctions = []
    winapi = SimpleNamespace(CreateJunction=lambda source, path: junctions.append(source))
    monkeypatch.setitem(sys.modules, "_winapi", winapi)
    monkeypatch.setattr("backslide.programs.ignored.sys", SimpleNamespace(platform="win32"))
    for name in ("node_modules", "big"):
        Ignored(tmp_path / "top", [], []).link(tmp_path / "top" / name, tmp_path / "own")
    assert junctions == [str(top)] and (tmp_path / "own/big").read_text() == "x"
    assert not any(path.is_symlink() for path in tmp_path.rglob("*"))


def test_a_promptfoo_provider_can_share_what_is_large(project):
    project.write(
        "app.py", "import os\ndef call_api(*_): return {'output': os.stat('big').st_size}"
    )
    config = {"prompts": ["Hi"], "providers": ["file://app.py"], "tests": [{"vars": {"a": 1}}]}
    project.write("promptfooconfig.yaml", config)
    project.write(".gitignore", "big")
    project.commit()
    os.truncate(project.write("big", ""), 10**9)
    project.write("README.md", "A change.")
    assert project.cli("compare").code == 3
    project.write("backslide.yaml", {"promptfoo": "promptfooconfig.yaml", "share": "big"})
    assert project.cli("compare").code == 0

    project.write("app.py", "def call_api(*_): return {'output': open('index').read()}")
    project.write(".gitignore", "big\nindex")
    project.write("promptfooconfig.yaml", config | {"tests": [{"assert": [HAS_LAMPS]}]})
    project.commit()
    project.write("index", "Rebuilt.")
    project.write("README.md", "Another.")
    ran = project.json("compare")
    assert ran.code == 3 and "share: [index]" in problems(ran)
