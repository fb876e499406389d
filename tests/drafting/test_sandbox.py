"""Harmless probes, against this test's own files, processes and listeners."""

import asyncio
import os
import select
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest

from backslide.checks.registry import Undecided
from backslide.drafting.sandbox import seccomp
from backslide.drafting.sandbox.service import Sandbox
from backslide.drafting.settings import BUILT_IN, OFF

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the built-in sandbox is Linux's")


def failure(code, seconds=10, sandbox=None):
    return asyncio.run((sandbox or Sandbox()).failure(code, seconds))


@pytest.fixture
def bystander():
    """A process of ours that holds a made-up key."""
    command = [sys.executable, "-S", "-c", "import time; time.sleep(60)"]
    with subprocess.Popen(command, env={"MADE_UP_KEY": "canary"}) as process:
        yield process
        process.kill()


def test_ordinary_examples_run():
    code = """
import asyncio, concurrent.futures, dataclasses, decimal, hashlib, mimetypes, os, pathlib, pickle
import shutil, sqlite3, ssl, subprocess, sys, tempfile, uuid, zlib
@dataclasses.dataclass
class Point:
    x: int
assert __name__ == "__main__" and pickle.loads(pickle.dumps(Point(1))).x == 1
assert dict(os.environ) == {}
asyncio.run(asyncio.sleep(0))
with tempfile.TemporaryDirectory() as folder:
    pathlib.Path(folder, "a").write_text("日本")
    shutil.copy2(f"{folder}/a", "b")
    os.rename("b", "c")
with sqlite3.connect("data.db") as database:
    database.execute("create table t (a)")
with concurrent.futures.ThreadPoolExecutor(8) as pool:
    list(pool.map(str, range(20)))
subprocess.run([sys.executable, "-S", "-c", "import json"], check=True)
print(uuid.uuid4(), mimetypes.guess_type("a.txt"), "日本")
exit(0)
"""
    assert failure(code) is None


def test_the_end_of_the_error_is_reported():
    said = failure("print('x' * 9000)\nraise ValueError('the last words')")
    assert said.endswith("ValueError: the last words")
    assert "line 2" in said
    assert "launcher" not in said


def test_installed_packages_are_out_of_reach():
    assert "No module named 'pytest'" in failure("import pytest")
    folder = str(Path(pytest.__file__).parent.parent)
    assert failure(f"import sys; sys.path.append({folder!r}); import pytest")
    assert "PermissionError" in failure(f"open({pytest.__file__!r})")


@pytest.mark.parametrize(
    "probe",
    [
        "open(path).read()",
        "open(path, 'a')",
        "open(path + '.new', 'w')",
        "os.listdir(os.path.dirname(path))",
        "os.remove(path)",
        "os.truncate(path, 0)",
        "os.open(path, os.O_RDONLY | os.O_TRUNC)",
        "os.symlink(path, 'link'); open('link').read()",
        "os.link(path, 'link'); open('link').read()",
        "os.chmod(path, 0); os.utime(path, (0, 0)); open(path)",
    ],
)
def test_our_files_are_out_of_reach(tmp_path, probe):
    path = tmp_path / "ours"
    path.write_text("canary")
    before = path.stat()
    assert "Error: [Errno" in failure(f"import os\npath = {str(path)!r}\n{probe}")
    assert (path.stat().st_mode, path.stat().st_mtime) == (before.st_mode, before.st_mtime)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["canary"]


def test_our_listeners_hear_nothing(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as local,
    ):
        local.bind(str(tmp_path / "s"))
        for probe in (
            f"socket.create_connection({tcp.getsockname()})",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {tcp.getsockname()})",
            f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', {local.getsockname()!r})",
        ):
            assert "PermissionError" in failure(f"import socket\n{probe}")
        tcp.setblocking(False)
        with pytest.raises(BlockingIOError):
            tcp.accept()


@pytest.mark.parametrize(
    "probe",
    [
        "open(f'/proc/{pid}/environ').read()",
        "os.kill(pid, 15)",
        "resource.prlimit(pid, resource.RLIMIT_NOFILE, (9, 9))",
        "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, pid)",
    ],
)
def test_another_process_is_out_of_reach(bystander, probe):
    said = failure(f"import fcntl, os, resource\npid = {bystander.pid}\n{probe}")
    assert "PermissionError" in said
    assert bystander.poll() is None


@pytest.mark.parametrize("ending", ["time.sleep(20)", "time.sleep(0.3)"])
def test_no_child_outlives_its_block(ending):
    marker = f"marker-{os.getpid()}"
    code = f"""
import os, sys, time
if os.fork() == 0:
    for leave in (os.setsid, os.setpgrp):
        try:
            leave()
        except PermissionError:
            pass
    os.execv(sys.executable, [{marker!r}, "-S", "-c", "import time; time.sleep(20)"])
{ending}
"""
    said = failure(code, 1.5)
    assert said == ("timed out after 1.5 s" if "20" in ending else None)
    time.sleep(0.1)
    assert subprocess.run(["pgrep", "-f", marker], capture_output=True).stdout == b""


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("bytearray(2**30)", "MemoryError"),
        ("print('x' * 2**21)", "MB of output"),
        ("import resource as r; r.setrlimit(r.RLIMIT_DATA, (-1, -1))", "ValueError"),
        (
            "import time\nfor n in range(9): open(str(n), 'w').truncate(2**23)\ntime.sleep(5)",
            "MB of files",
        ),
        (
            "import os, time\nfor _ in range(34):\n if not os.fork(): break\ntime.sleep(5)",
            "went over",
        ),
    ],
)
def test_limits(code, said):
    assert said in failure(code)


def verdict(machine, architecture, number, *arguments):
    """What the filter returns, by running its instructions."""
    steps = list(struct.iter_unpack("HBBI", seccomp.program(machine, 77, signals_scoped=False)))
    data = struct.pack("<IIQ6Q", number, architecture, 0, *arguments, *[0] * (6 - len(arguments)))
    at = value = 0
    while steps[at][0] != 0x06:
        code, if_true, if_false, operand = steps[at]
        if code == 0x20:
            (value,) = struct.unpack_from("<I", data, operand)
        elif code == 0x54:
            value &= operand
        else:
            at += if_true if value == operand else if_false
        at += 1
    return {0x7FFF0000: "allow", 0x80000000: "kill"}.get(steps[at][3], "deny")


@pytest.mark.parametrize(
    ("machine", "architecture", "read", "socket_", "kill", "setsid"),
    [("x86_64", 0xC000003E, 0, 41, 62, 112), ("aarch64", 0xC00000B7, 63, 198, 129, 157)],
)
def test_the_filter_on_both_architectures(machine, architecture, read, socket_, kill, setsid):
    assert verdict(machine, architecture, read) == "allow"
    assert verdict(machine, 0x40000003, read) == "kill"
    for number in (socket_, setsid, 425, 0x40000000 | read):
        assert verdict(machine, architecture, number) == "deny"
    assert verdict(machine, architecture, kill, 77) == "allow"
    assert verdict(machine, architecture, kill, 78) == "deny"


def test_a_kernel_without_landlock_runs_nothing(tmp_path):
    script = """
import asyncio, ctypes, struct, sys
from backslide.drafting.sandbox.service import Sandbox
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
no_landlock = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc, zero = ctypes.CDLL(None), ctypes.c_long(0)
assert libc.prctl(38, 1, zero, zero, zero) == 0
assert libc.prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(no_landlock))) == 0
asyncio.run(Sandbox().failure(f"open({sys.argv[1]!r}, 'w')", 5))
"""
    command = [sys.executable, "-c", script, tmp_path / "ran"]
    said = subprocess.run(command, capture_output=True, text=True).stderr
    assert "no code was run, since the sandbox failed: Landlock is not available" in said
    assert not (tmp_path / "ran").exists()


def test_elsewhere_nothing_runs_and_the_error_says_how(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(Undecided, match=r"needs Linux.*wrapper.*--sandbox off"):
        failure("pass")


@pytest.mark.parametrize("how", [OFF, ("env",)])
def test_a_wrapper_or_none_still_gets_no_keys(how, monkeypatch):
    monkeypatch.setenv("DOCS_API_KEY", "canary")
    assert "KeyError" in failure("import os; os.environ['DOCS_API_KEY']", sandbox=Sandbox(how))
    assert failure("while True: pass", 0.2, Sandbox(how)) == "timed out after 0.2 s"


@pytest.mark.parametrize("wrapper", ["true", "false", "no-such-wrapper"])
def test_a_wrapper_that_runs_nothing_decides_nothing(wrapper):
    with pytest.raises(Undecided, match="no code was run"):
        failure("raise ValueError", sandbox=Sandbox((wrapper,)))


@pytest.mark.parametrize("how", [BUILT_IN, OFF, ("env",)])
@pytest.mark.parametrize(
    "code",
    [
        "import threading; threading.Thread(target=lambda: 1 / 0).start()",
        "import concurrent.futures as f; f.ThreadPoolExecutor().submit(lambda: 1 / 0)",
        "import asyncio\nasync def bad(): 1 / 0\nasync def main():\n global task\n"
        " task = asyncio.create_task(bad())\n await asyncio.sleep(0)\nasyncio.run(main())",
    ],
)
def test_an_exception_in_a_thread_or_task_fails_the_block(code, how):
    assert "ZeroDivisionError" in failure(code, sandbox=Sandbox(how))


def test_an_exception_that_the_block_reads_is_its_own_business():
    code = "import concurrent.futures as f; f.ThreadPoolExecutor().submit(lambda: 1/0).exception()"
    assert failure(code) is None


def test_unlinked_files_count_towards_the_disk_limit():
    code = """
import tempfile, time
files = [tempfile.TemporaryFile() for _ in range(3)]
for file in files:
    file.truncate(30 * 2**20)
time.sleep(5)
"""
    assert failure(code) == "went over the limit of 64 MB of files"


def test_a_forked_child_ends_with_backslide(tmp_path):
    block = "import os, time; os.fork() or open('pid', 'w').write(str(os.getpid())); time.sleep(60)"
    script = f"""
import asyncio
from backslide.drafting.sandbox.service import Sandbox
asyncio.run(Sandbox().failure({block!r}, 60))
"""
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script], env=environment) as backslide:
        while not (pid := "".join(path.read_text() for path in tmp_path.glob("*/pid"))):
            time.sleep(0.05)
        child = os.pidfd_open(int(pid))
        backslide.terminate()
    assert select.select([child], [], [], 20)[0]
    os.close(child)
