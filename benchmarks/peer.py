"""The suite in the current folder, run by pydantic-evals with OpenAI's SDK. See speed.py."""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import jsonschema_rs
from openai import AsyncOpenAI
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains, Evaluator

SUITE = json.loads(Path("backslide.yaml").read_text())
PROMPT = Path(SUITE["prompt"]).read_text()
SCHEMA = jsonschema_rs.validator_for(SUITE["expect"]["schema"])
PATTERN = re.compile(SUITE["expect"]["matches"])
client = AsyncOpenAI(base_url=SUITE["model"]["base_url"], api_key="none")


@dataclass
class FitsSchema(Evaluator):
    def evaluate(self, ctx):
        return SCHEMA.is_valid(json.loads(ctx.output))


@dataclass
class Matches(Evaluator):
    def evaluate(self, ctx):
        return bool(PATTERN.search(ctx.output))


async def answer(query):
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": query}]
    completion = await client.chat.completions.create(model="bench", messages=messages)
    return completion.choices[0].message.content


rows = map(json.loads, Path(SUITE["cases"]).read_text().splitlines())
dataset = Dataset(
    name="bench",
    cases=[Case(name=row["id"], inputs=row["query"]) for row in rows],
    evaluators=[FitsSchema(), Contains(SUITE["expect"]["contains"]), Matches()],
)
report = dataset.evaluate_sync(answer, max_concurrency=SUITE["concurrency"], progress=False)
sys.exit(bool(report.failures) or report.averages().assertions != 1)
