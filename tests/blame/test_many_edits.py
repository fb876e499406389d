"""Blame on an application: few starts however many files changed, and any file can be patched."""

import pytest

APP = """\
import os, pathlib
with open(os.environ["STARTS"], "a") as log:
    log.write(".")
import rules

def answer(query):
    return "Try Globex." if {} else "Fine."
"""


@pytest.fixture
def starts(project, tmp_path, monkeypatch):
    monkeypatch.setenv("STARTS", str(tmp_path / "starts"))
    project.suite(model="python:shop:answer", prompt=None, expect={"never_say": "Globex"})
    project.write("rules.py", "BOLD = False\n")
    return lambda: len((tmp_path / "starts").read_text())


def guilty(ran):
    [found] = ran.result["blame"]
    return sorted(edit["file"] for edit in found["edits"])


def test_starts_grow_with_the_logarithm_of_the_edits(project, starts):
    project.write("shop.py", APP.format("rules.BOLD"))
    for value in (0, 1):
        project.commit()
        for number in range(100):
            project.write(f"{'az'[number % 2]}{number}.py", f"N = {value}\n")
    project.write("rules.py", "BOLD = True\n")
    assert guilty(project.json("blame")) == ["rules.py"]
    assert starts() <= 20


def test_the_ends_of_a_rename_are_joined_without_what_lies_between(project, starts):
    project.write("rules.py", "BOLD = False\n")
    project.write("shop.py", APP.format("rules.BOLD"))
    for value in (0, 1):
        project.commit()
        for number in range(8):
            project.write(f"s{number}.py", f"N = {value}\n")
    project.write("rules.py", "DARING = True\n")
    project.write("shop.py", APP.format("rules.DARING"))
    assert guilty(project.json("blame")) == ["rules.py", "shop.py"]


@pytest.mark.parametrize("is_added", [True, False])
def test_a_patch_takes_back_a_whole_file(project, starts, is_added):
    project.write("shop.py", APP.format(f"os.path.exists('flag.bin') is {is_added}"))
    flag = project.root / "flag.bin"
    if not is_added:
        flag.write_bytes(b"\0\xff")
    project.commit()
    flag.write_bytes(b"\0\xff") if is_added else flag.unlink()
    assert project.json("blame", "--patch", "../fix.patch").result["repair"]["recommended"]
    project.git("apply", "../fix.patch")
    assert project.git("status", "--porcelain") == ""
