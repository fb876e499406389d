"""A user's project in a temporary folder, and the command line as that user sees it."""

import io
import json
import signal
import subprocess
import sys
import textwrap
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

from backslide.cli.app import main


def _obey_signals():
    """A background job ignores Ctrl-C, and `nohup` a hang-up. So would every process they start."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@dataclass
class Ran:
    code: int
    out: str
    err: str
    result: dict | None = None

    @property
    def text(self):
        return self.out + self.err

    def ids(self, listed):
        """The case ids in one of a comparison's lists."""
        return [entry["case"] for entry in self.result[listed]]

    def check(self, name, case=0):
        """One check's result on the case at this index."""
        return next(c for c in self.result["cases"][case]["checks"] if c["name"] == name)


class Project:
    def __init__(self, root, server):
        self.root, self.server = root, server

    def write(self, name, content):
        """Text (dedented), bytes, or data: as JSON Lines for `.jsonl`, and else as JSON."""
        if isinstance(content, str):
            content = textwrap.dedent(content).encode()
        elif not isinstance(content, bytes):
            records = content if name.endswith(".jsonl") else [content]
            content = "".join(json.dumps(record) + "\n" for record in records).encode()
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    def suite(self, cases=("Hello?",), text="Be helpful.", **settings):
        """Write backslide.yaml, prompt.txt and, for a list, cases.jsonl. None drops a key."""
        self.write("prompt.txt", text)
        if not isinstance(cases, str):
            self.write("cases.jsonl", [{"query": c} if isinstance(c, str) else c for c in cases])
            cases = "cases.jsonl"
        usual = {"prompt": "prompt.txt", "model": "openai:test", "cases": cases, "drift": False}
        self.write("backslide.yaml", {k: v for k, v in (usual | settings).items() if v is not None})

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        done = subprocess.run(command, cwd=self.root, check=True, capture_output=True, text=True)
        return done.stdout

    def commit(self, message="Save"):
        if not (self.root / ".git").exists():
            self.git("init", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", message)

    def cli(self, *arguments):
        """Run a command in this process."""
        out, err = io.StringIO(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            code = main([str(argument) for argument in arguments])
        return Ran(code, out.getvalue(), err.getvalue())

    def json(self, *arguments):
        """Run a command with --json, and read the result."""
        path = self.root.parent / "result.json"
        path.unlink(missing_ok=True)
        ran = self.cli(*arguments, "--json", path)
        assert path.exists(), ran.text
        ran.result = json.loads(path.read_bytes())
        return ran

    def spawn(self, *arguments, **options):
        """Start a command as a process of its own."""
        command = [sys.executable, "-m", "backslide", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "cwd": self.root}
        return subprocess.Popen(command, preexec_fn=_obey_signals, **pipes | options)
