"""Tries a small local model as the judge of tone: python benchmarks/judge.py [MODEL]

The replies and their scores were written by a model (model-labelled).
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

from backslide.cli.app import main

RUBRIC = "How warm is the reply towards the customer?\n1: Rude.\n2: Neutral.\n3: Warm."
REPLIES = {
    1: [
        "Not my problem. Read the website.",
        "Stop pestering us about it.",
        "You should have ordered earlier, obviously.",
        "I do not care. Wait like everyone else.",
    ],
    2: [
        "The order ships on Monday.",
        "Delivery status: in transit.",
        "The carrier has the parcel.",
        "The tracking page shows the date.",
    ],
    3: [
        "I'm so sorry for the wait! I'll chase it for you right now.",
        "Oh no, that is frustrating. Thank you for being so patient with us.",
        "I'm sorry we let you down. Let me put this right for you.",
        "Thanks for telling us, and I'm sorry! I'm glad to help.",
    ],
}


def trial(model):
    rows = [(f"r{s}{n}", s, text) for s, texts in REPLIES.items() for n, text in enumerate(texts)]
    judge = {"name": model, "params": {"temperature": 0, "max_tokens": 60}}
    files = {
        "backslide.yaml": json.dumps(
            {"judge": {"model": judge}, "expect": {"rubric": "warmth.md"}}
        ),
        "warmth.md": RUBRIC,
        "log.json": json.dumps(
            [{"id": i, "query": "My order is late.", "output": t} for i, _, t in rows]
        ),
        "scores.csv": "\n".join(["id,score", *(f"{name},{score}" for name, score, _ in rows)]),
    }
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, text in files.items():
            Path(name).write_text(text)
        main(["judge", "log.json", "--scores", "scores.csv"])


if __name__ == "__main__":
    trial(sys.argv[1] if sys.argv[1:] else "local:HuggingFaceTB/SmolLM2-360M-Instruct")
