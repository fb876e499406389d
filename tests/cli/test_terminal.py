"""Replies stay text in any terminal and CI log."""

import os
import subprocess
import sys

import pytest

from backslide.cli.app import COMMANDS


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_narrow_console_does_not_crash(project, server, encoding):
    server.answers("“ok” 日本")
    project.suite(expect={"equals": "x"})
    process = project.spawn("run", env=os.environ | {"PYTHONIOENCODING": encoding})
    output = process.communicate()[0].decode(encoding)
    assert process.returncode == 1
    assert "\\u65e5\\u672c" in output


@pytest.mark.parametrize("arguments", [["--help"], ["rank", "--help"], ["run"]])
def test_a_reader_that_closes_the_pipe_changes_nothing(project, server, arguments):
    project.suite()
    unread, written = os.pipe()
    os.close(unread)
    command = [sys.executable, "-m", "backslide", *arguments]
    done = subprocess.run(command, cwd=project.root, stdout=written, stderr=subprocess.PIPE)
    os.close(written)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_reply_cannot_style_the_terminal_or_command_the_runner(project, server):
    server.answers("[red]x[/b] \x1b[2J\n  ::error::boo\n##[group]boo")
    project.suite([{"id": "a\n::warning::x", "query": "Hi"}], expect={"equals": "x"})
    ran = project.cli("run")
    assert "[red]x[/b] \\x1b[2J" in ran.out
    assert "##[" not in ran.out
    assert not any(line.lstrip().startswith("::") for line in ran.out.splitlines())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_commands_help_has_an_example(project, command):
    ran = project.cli(command, "--help")
    assert ran.code == 0
    assert f"backslide {command}" in ran.out.partition("Example")[2]


@pytest.mark.parametrize("arguments", [["nope"], ["run", "--nope"], ["run", "--max-calls", "x"]])
def test_wrong_usage_exits_2(project, arguments):
    project.suite()
    assert project.cli(*arguments).code == 2


def test_help_loads_nothing_heavy():
    code = "import sys; from backslide.cli.app import main; main(['--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "cyclopts" in loaded.split()
    assert not {"aiohttp", "pydantic", "numpy", "jinja2"} & set(loaded.split())


def test_choosing_another_mode_does_not_unmask_a_leak(project, server):
    server.answers("Write to dana.k@fastmail.com")
    project.suite(expect={"json": True})
    ran = project.json("run", "--mode", "format")
    assert ran.code == 1
    assert "dana.k" not in ran.text + str(ran.result)
