"""`generate` on a real model, which is also the writer: python benchmarks/generate.py [MODEL]

Five prompts with no cases. For each it gives the instructions that end up guarded, the calls that
this took, and how many harmless rewordings the new cases stop. It needs the `local` extra.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

from backslide.targets.local import hub_weights, serve

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.project import Project

PROMPTS = {
    "Always answer in French.": ["Reply in French, always.", "Answer only in French."],
    "Answer in at most 5 words.": ["Use 5 words at most.", "Reply in five words or fewer."],
    "Never mention Paris.": ["Do not mention Paris.", "You must never name Paris."],
    "Reply with JSON only.": ["Answer only with JSON.", "Your reply must be JSON only."],
    "Begin every reply with Ahoy.": ["Start each reply with Ahoy.", "Always open with Ahoy."],
}
"""Each with its harmless rewordings. They are short, so that the run takes minutes on a CPU."""


def command(project, *arguments):
    project.spawn(*arguments, "--json", "out.json").communicate()
    return json.loads((project.root / "out.json").read_bytes())


def main(name="HuggingFaceTB/SmolLM2-1.7B-Instruct"):
    # Each role has a server for the whole run, which keeps the start of its requests cached.
    weights = Path(name) if Path(name).is_file() else hub_weights(name)
    servers = [serve(weights, "local", "local") for _ in range(2)]
    os.environ["OPENAI_API_KEY"] = "local"
    model, writer = (
        {
            "name": "openai:local",
            "base_url": f"{server.listening_address}/v1",
            "api_key_env": "OPENAI_API_KEY",
            "timeout": 3000,
            "params": {"temperature": 0, "max_tokens": tokens},
        }
        for server, tokens in zip(servers, (16, 150), strict=True)
    )
    settings = {"model": model, "writer": writer, "concurrency": 1, "expect": {"complete": False}}
    for prompt, rewordings in PROMPTS.items():
        with tempfile.TemporaryDirectory() as folder:
            project = Project(Path(folder), None)
            project.suite("new.yaml", prompt, **settings)
            made = command(project, "generate", "--to", "new.yaml")
            project.write("old.txt", prompt)
            verdicts = []
            for rewording in rewordings if made["added"] else ():
                project.write("prompt.txt", rewording)
                verdicts.append(command(project, "compare", "--baseline", "old.txt")["verdict"])
            print(
                f"{prompt} {made['verdict']}: {made['guarded']} guarded, in "
                f"{made['calls']['made']} calls; {len(made['possible_bugs'])} failed today, "
                f"{made['idle']} idle, {made['unreadable']} unreadable; rewordings: {verdicts}"
            )
            for bug in made["possible_bugs"]:
                print(f"  failed today: {bug['test']}: {bug['reply']!r}")
            for file in made["added"]:
                print((project.root / file).read_text())
            print(f"  the model has used {time.process_time():.0f} CPU seconds", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
