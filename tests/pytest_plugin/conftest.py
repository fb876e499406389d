import os
import re
import subprocess
import sys
from dataclasses import dataclass

import pytest

_RESULT = re.compile(
    r"^(?:(?P<id>\S+::\S+) (?P<word>[A-Z]{5,})|\[gw\d\] \[ *\d+%\] (?P<w>[A-Z]+) (?P<i>\S+))", re.M
)


@dataclass
class Tested:
    code: int
    text: str

    @property
    def words(self):
        """What pytest said of each test, by its node id without the usual file name."""
        found = [(m["id"] or m["i"], m["word"] or m["w"]) for m in _RESULT.finditer(self.text)]
        return {name.removeprefix("backslide.yaml::"): word for name, word in found}

    def having(self, word):
        return {name for name, said in self.words.items() if said == word}


@pytest.fixture
def run_pytest(project, capsys, tmp_path):
    """Runs real pytest in the project: in this process, or with `apart` in one of its own."""

    def run(*arguments, apart=False, **env):
        arguments = ["-v", "-rA", "--color=no", f"--basetemp={tmp_path / 'temp'}", *arguments]
        if apart:
            command = [sys.executable, "-m", "pytest", *arguments]
            done = subprocess.run(command, capture_output=True, env=os.environ | env, timeout=300)
            return Tested(done.returncode, (done.stdout + done.stderr).decode(errors="replace"))
        capsys.readouterr()
        quiet = ["--capture=sys", "--assert=plain", "-p", "no:hypothesispytest"]
        code = pytest.main([*quiet, "-pno:faulthandler", "-pno:unraisableexception", *arguments])
        return Tested(code, "".join(capsys.readouterr()))

    return run
