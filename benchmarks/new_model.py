"""One move between real models: python benchmarks/new_model.py [OLD [NEW]]

`adapt` works on half of the cases, with the old model as its writer. The other half is compared
before and after the patch. It needs the `local` extra.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from backslide.targets.local import hub_weights, serve

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.project import Project

PROMPT = "Classify the review as positive or negative.\n"
REVIEWS = {
    "positive": "A lovely quiet room. The staff were kind. Worth every penny. Best pizza in town. "
    "It arrived a day early. My kids adore it. Could not be happier. Spotless and cosy. "
    "The battery lasts all week. I will be back. Five stars from me. Better than I hoped",
    "negative": "The soup was cold. It broke in a week. Rude waiters. Never again. "
    "The bed was damp. A waste of money. Two hours late. The screen flickers",
}
"""Model-written, and short, so that the run takes minutes on a CPU."""


def command(project, *arguments):
    project.spawn(*arguments, "--json", "out.json").communicate()
    result = json.loads((project.root / "out.json").read_bytes())
    found = f"{result['regressions_found']} of {result['total_tests']} regressed"
    print(*arguments, f"-> {result['verdict']}, {found}, {result['calls']['made']} calls")
    print("  ", result.get("adapt", ""), *result["notes"], *result["problems"], flush=True)
    return result


def served(name, label):
    server = serve(Path(name) if Path(name).is_file() else hub_weights(name), label, "local")
    return server, {
        "name": f"openai:{label}",
        "base_url": f"{server.listening_address}/v1",
        "api_key_env": "OPENAI_API_KEY",
        "timeout": 3000,
        "params": {"temperature": 0, "max_tokens": 6},
    }


def main(old="HuggingFaceTB/SmolLM2-1.7B-Instruct", new="HuggingFaceTB/SmolLM2-360M-Instruct"):
    os.environ["OPENAI_API_KEY"] = "local"
    servers = [served(old, "old"), served(new, "new")]
    writer = servers[0][1] | {"params": {"temperature": 0.7, "seed": 1, "max_tokens": 150}}
    cases = [
        {"query": f"{review}.", "expect": {"contains": label}}
        for label, reviews in REVIEWS.items()
        for review in reviews.split(". ")
    ]
    settings = {"writer": writer, "concurrency": 1, "expect": {"complete": False}}
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder), None)
        for index, (_, model) in enumerate(servers):
            project.write("seen.jsonl", cases[::2])
            project.write("held.jsonl", cases[1::2])
            project.suite("seen.jsonl", PROMPT, model=model, **settings)
            if index == 0:
                project.commit()
        if command(project, "compare", "--cases", "held.jsonl")["regressions"]:
            if patch := command(project, "adapt")["adapt"]["patch"]:
                project.git("apply", patch)
            command(project, "compare", "--cases", "held.jsonl")


if __name__ == "__main__":
    main(*sys.argv[1:])
