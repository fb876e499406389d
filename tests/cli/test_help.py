import pytest

from backslide.cli.app import COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_every_commands_help_has_an_example(project, command):
    ran = project.cli(command, "--help")

    assert ran.code == 0
    assert f"backslide {command}" in ran.out.partition("Example")[2]
