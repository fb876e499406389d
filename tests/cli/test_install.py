"""The built wheel works outside the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from backslide.targets import local

ROOT = Path(__file__).parents[2]


def test_the_wheel_holds_every_file_and_gives_a_first_verdict(project, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        source = (p for p in (ROOT / "src").rglob("*") if p.is_file() and p.suffix != ".pyc")
        names = {path.relative_to(ROOT / "src").as_posix() for path in source}
        assert {name for name in names if ".backslide" not in name} <= set(wheel.namelist())

    def backslide(*arguments):
        process = project.spawn(*arguments, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")})
        return process.communicate()[0].decode(), process.returncode

    project.write("mine.txt", "Be helpful.")
    project.write("old.txt", "Be of help.")
    assert backslide("init", "--prompt", "mine.txt")[1] == 0
    output, code = backslide("compare", "--baseline", "old.txt")
    assert (code, "PASS" in output) == (0, True), output


def test_a_missing_extra_names_the_install_command(project, monkeypatch):
    monkeypatch.setattr(local.importlib.util, "find_spec", lambda name: None)
    ran = project.cli("demo")
    assert ran.code == 2
    assert 'pip install ".[local]"' in ran.err
