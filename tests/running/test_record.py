"""`backslide record`."""

import json
import signal
import sys

import pytest

from support.server import failure

KEY = "local4417key"
PROGRAM = f"""\
    import json, os, sys, urllib.request

    for query in sys.argv[2:]:
        messages = [dict(role="system", content="Be kind."), dict(role="user", content=query)]
        body = json.dumps({{"model": "m", "messages": messages}}).encode()
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        request = urllib.request.Request(url, body, {{"authorization": "Bearer {KEY}"}})
        try:
            print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
        except OSError as error:
            print(error.code)
    sys.exit(int(sys.argv[1]))
    """


def record(project, *arguments, flags=()):
    project.write("app.py", PROGRAM)
    command = ["--", sys.executable, "app.py", *arguments]
    process = project.spawn("record", "--to", "log.jsonl", *flags, *command)
    out = process.communicate()[0].decode()
    lines = (project.root / "log.jsonl").read_text().splitlines()
    return process.returncode, out.splitlines(), list(map(json.loads, lines))


def test_each_call_is_logged_without_its_key_and_can_be_checked(project, server):
    server.answers("Fine.", "Try Globex.", failure(401, f"bad key {KEY}"))
    status, out, log = record(project, 7, "Hi", "Hi", "--help")
    assert (status, out[:3]) == (7, ["Fine.", "Try Globex.", "401"])
    assert [line.get("status") for line in log] == [None, None, 401] and KEY not in json.dumps(log)
    project.suite(expect={"never_say": "Globex"})
    ran = project.json("check", "log.jsonl")
    assert (ran.code, [case["output"] for case in ran.result["cases"]][:2]) == (1, out[:2])
    assert "2 scored" in project.cli("monitor", "log.jsonl").out


def test_a_budget_is_kept_and_the_log_is_added_to(project, server):
    project.write("log.jsonl", [{"id": "earlier"}])
    status, out, log = record(project, 0, "a", "b", flags=("--max-calls", 1))
    assert (status, out[:2], len(log), len(server.requests)) == (3, ["Fine.", "400"], 2, 1)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_is_the_programs_to_handle(project, sent):
    waiting = "trap 'exit 9' INT TERM; echo ready; while :; do sleep 0.02; done"
    command = ["record", "--to", "log.jsonl", "--", "sh", "-c", waiting]
    process = project.spawn(*command, start_new_session=True)
    assert process.stdout.readline() == b"ready\n"
    process.send_signal(sent)
    process.communicate()
    assert process.returncode == 9
