"""Runs one check on one reply."""

from pathlib import Path

from backslide.checks.registry import all_checks
from backslide.core.types import Case, Reply


def checked(name, reply, setting=True, **case):
    """The CheckResult for a Reply or its text. `setting` is as a user would write it."""
    check = all_checks()[name]
    setting = check.validate(setting, Path.cwd())
    reply = Reply(reply) if isinstance(reply, str) else reply
    case = Case("case", expect={name: setting, **case.pop("expect", {})}, **case)
    return check.run(case, reply, setting)
