"""Credentials that no suite lists: in `.env` files, URLs, commands and blamed lines."""

import json
import sys

import pytest

from support.leaks import leaks, stored
from support.server import failure

VALUE = "v4lue7Q2mzz81xkp0"


def shown(project, *arguments):
    ran = project.json(*arguments)
    return ran, {"text": ran.text.encode(), "json": json.dumps(ran.result).encode()} | stored(
        project
    )


@pytest.mark.parametrize(
    ("file", "line"),
    [
        (".env.local", f"SEARCH_API_KEY={VALUE}"),
        (".env.production", f'\ufeffexport DB_PASS="{VALUE}" # the live one'),
        ("server/.env", f"DATABASE_URL=postgres://app:{VALUE}@db/shop"),
        (".env", f"MY_TOKEN_PROD = '{VALUE}'"),
    ],
)
def test_an_error_does_not_quote_a_key_of_an_env_file(project, file, line):
    project.write(file, line.encode())
    project.write("app.py", f"def answer(query):\n    raise ValueError('refused ' + {VALUE!r})")
    project.suite(model="python:app:answer")
    ran, places = shown(project, "run")
    assert ran.code == 3 and "refused ****" in ran.text
    assert leaks(places, VALUE) == {}


def test_settings_in_the_environment_are_no_secrets(project, server, monkeypatch):
    settings = {"GIT_AUTHOR_NAME": "Marguerite Okonkwo", "POSTGRES_PASSWORD": "password"}
    settings |= {"MAX_TOKENS": "100000000000", "TOKENIZER": "cl100k_base", "SORT_KEY": "customer"}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    project.suite()
    server.answers(reply := " ".join(settings.values()))
    assert project.json("run").result["cases"][0]["output"] == reply


def test_a_services_code_is_masked(project, server):
    project.suite(model=f"{server.url}/api/chat?code=f00dc0de77")
    server.answers(failure(400, "f00dc0de77 has expired"))
    ran, places = shown(project, "run")
    assert "has expired" in ran.text and leaks(places, "f00dc0de77") == {}


def test_a_key_in_a_command_is_masked_on_both_sides(project):
    project.write("app.py", "import sys\nsys.exit(f'{sys.argv[2]} was refused')")
    command = f"command:{sys.executable} app.py --api-key "
    project.suite(model=command + "old4key9value")
    project.commit()
    project.suite(model=command + "new5key8value")
    ran, places = shown(project, "compare")
    assert "was refused" in ran.text and leaks(places, "old4key9value", "new5key8value") == {}


def test_blame_masks_both_values_of_a_changed_key(project):
    app = "def answer(query):\n    return 'Fine.' * ('KEY=o' in open('settings.conf').read())"
    project.write("app.py", app)
    project.write("settings.conf", "REGION=eu\nAPI_KEY=old4key9value\n")
    project.suite(model="python:app:answer")
    project.commit()
    project.write("settings.conf", "REGION=eu\nAPI_KEY=new5key8value\n")
    ran, places = shown(project, "blame")
    assert "API_KEY=****" in json.dumps(ran.result["blame"])
    assert leaks(places, "old4key9value", "new5key8value") == {}
