"""How often harmless edits stop a small classifier on a real model, at temperature 0.

Run: python benchmarks/local_model.py [--model local:NAME]. It needs the `local` extra.
The queries are model-written and model-labelled.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.project import Project

QUERIES = {
    "billing": "I was charged twice|Can I pay by invoice?|My card was declined|What is this fee?",
    "delivery": "Where is my parcel?|It has not arrived|Do you ship to Spain?|The courier left",
    "returns": "I want to send it back|The shoes are too small|Can I swap it?|It came broken",
    "account": "I forgot my password|I cannot log in|Delete my profile|Change my email",
}
SHOWN = [
    {"role": role, "content": content}
    for query, topic in [("Is my box late?", "delivery"), ("Why this price?", "billing")]
    for role, content in [("user", query), ("assistant", topic)]
]
TOPICS = [
    "- billing: payments, charges and prices",
    "- delivery: shipping and parcels",
    "- returns: sending an item back",
    "- account: login and profile",
]
OPENING, CLOSING = "Sort the customer's message into one topic.", "Answer with the topic only."


def prompt(topics=TOPICS, opening=OPENING, closing=CLOSING):
    return "\n".join([opening, *topics, closing])


EDITS = {
    "swap two topics": prompt([*TOPICS[:2], TOPICS[3], TOPICS[2]]),
    "other bullets": prompt([topic.replace("-", "*") for topic in TOPICS]),
    "a synonym": prompt(opening=OPENING.replace("Sort", "Classify")),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="local:HuggingFaceTB/SmolLM2-360M-Instruct")
    model = {"name": parser.parse_args().model, "params": {"temperature": 0, "max_tokens": 3}}
    cases = [
        {"messages": SHOWN, "query": query, "expect": {"contains": topic}}
        for topic, queries in QUERIES.items()
        for query in queries.split("|")
    ]
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder), None)
        project.write("old.txt", prompt())
        for name, text in EDITS.items():
            project.suite(cases, text, model=model, expect={"complete": False})
            project.spawn("compare", "--baseline", "old.txt", "--json", "out.json").communicate()
            result = json.loads((project.root / "out.json").read_bytes())
            lists = ("regressions", "borderline", "noise", "fixes", "already_failing")
            counts = ", ".join(f"{len(result[key])} {key}" for key in lists)
            print(f"{name}: {result['verdict']}; {counts}; {result['calls']['made']} calls")


if __name__ == "__main__":
    main()
