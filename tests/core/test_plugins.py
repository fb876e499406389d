"""Plugins: the core names none, installed packages add checks, and no imports form a circle."""

import graphlib
import os
import re
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

import backslide
from backslide.core.plugins import plugins

SOURCE = Path(backslide.__file__).parent
PLUGINS = [path.parent.name for path in SOURCE.glob("*/plugin.py")]
CHECK = """
from backslide import check

@check(mode="instruction")
def no_shouting(case, reply):
    if reply.text.isupper():
        yield "it shouts"
"""


def test_the_core_names_no_module_of_a_plugin():
    assert len(plugins()) == len(PLUGINS) >= 3
    named = re.compile(rf"backslide\.({'|'.join(PLUGINS)})\b")
    core = (p for p in SOURCE.glob("*/**/*.py") if p.relative_to(SOURCE).parts[0] not in PLUGINS)
    assert [path for path in core if named.search(path.read_text())] == []


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("backslide", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    graphlib.TopologicalSorter(imports).prepare()


def test_help_imports_only_the_declarations_of_plugins():
    code = "import sys, backslide.cli.app as a; a.main(['--help']); print(*sys.modules)"
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    loaded = re.findall(rf"backslide\.(?:{'|'.join(PLUGINS)})\.(\w+)", shown)
    assert set(loaded) == {"plugin"}
    assert "promote" in shown


@pytest.mark.parametrize(
    ("module", "status", "said"),
    [(CHECK, 1, "it shouts"), ("import absent", 2, 'the plugin "house" cannot be loaded')],
    ids=["sound", "broken"],
)
def test_an_installed_package_adds_checks_by_an_entry_point(tmp_path, module, status, said):
    info = tmp_path / "site" / "house_checks-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: house-checks\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[backslide]\nhouse = house_checks\n")
    (info.parent / "house_checks.py").write_text(module)
    (tmp_path / "backslide.yaml").write_text("expect: {no_shouting: true}\n")
    (tmp_path / "log.jsonl").write_text('{"query": "Hi", "output": "GO AWAY"}\n')
    path = os.pathsep.join([str(info.parent), str(SOURCE.parent)])
    code = "import sys, backslide.cli.app as a; sys.exit(a.main())"
    done = subprocess.run(
        [sys.executable, "-c", code, "check", "log.jsonl"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, said in done.stdout + done.stderr) == (status, True)
