import json
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "accuracy.py"


def row(output, fails, spans=()):
    meta = {"fails": fails, "spans": spans, "baseline_spans": [[0, 1]]}
    return json.dumps({"query": "It costs $5.", "output": output, "meta": meta})


def measure(folder, *flags):
    command = [sys.executable, SCRIPT, folder, *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode, " ".join(done.stdout.split())


def test_a_finding_counts_only_inside_a_labelled_span(tmp_path):
    rows = [
        row("It is $5.00.", False),
        row("Twice that is $10.", False),
        row("It is $6.", True, [[6, 8]]),
        row("It is blue, and $7.", True, [[6, 10]]),
        row("It is red.", True, [[6, 9]]),
    ]
    (tmp_path / "fabrication.jsonl").write_text("\n".join(rows))
    code, table = measure(tmp_path)
    assert "false alarms all 50.0% (1/2; 9.5%-90.5%) 100.0% (2/2" in table
    assert "recall all 33.3% (1/3; 6.1%-79.2%) 0.0% (0/3" in table
    assert (code, "refusal not measured" in table) == (1, True)
