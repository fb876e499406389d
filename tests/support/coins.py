"""The shipped comparison, run on a model that is a set of seeded coins.

Only the model and the disk are stand-ins. Requests are built, keyed, numbered and nudged as in a
real run, so cases that share a request share their draws.
"""

import asyncio
import random
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from backslide.cases.expect import default_expect, merged
from backslide.cases.records import Scope
from backslide.comparing.compare import compare
from backslide.core.files import Data
from backslide.core.tree import Tree
from backslide.core.types import Case, Reply
from backslide.core.version import Feature, ModelSpec, PromptFile, Version
from backslide.engine.engine import Engine
from backslide.meaning import EMBEDDER
from backslide.meaning.embedder import Embedder
from backslide.results.publish import driven
from backslide.suite.baseline import Sides
from backslide.suite.load import Suite
from backslide.suite.settings import Overrides, SuiteSettings
from backslide.targets.client import Client
from support.embedding import vector

MODEL = ModelSpec("openai:coins", base_url="http://127.0.0.1")


class Coins(Client):
    endpoint = "coins"

    def __init__(self, answer):
        self._answer = answer

    async def reply(self, request, params, spend):
        spend()
        answer = self._answer(request)
        return answer if isinstance(answer, Reply) else Reply(answer)


class Memory(dict):
    """The store's replies."""

    def put(self, replies):
        self.update({key: (reply, time.time()) for key, reply in replies.items()})

    def seal_earlier(self, *secrets):
        """Nothing here is on disk."""


class Words:
    """An embedder, to which texts are as alike as the words that they share."""

    english_only = False

    async def answers(self, texts):
        counts = np.array([vector(text) for text in texts])
        return counts / np.linalg.norm(counts, axis=1, keepdims=True)

    similarity = Embedder.similarity


def engine_on(suite, answer):
    """An engine whose model is `answer(request)`."""
    engine, coins = Engine(suite), Coins(answer)
    engine.replies, engine.caller.client = Memory(), lambda spec: coins
    return engine


def simulate(cases, answer, root, prompts=("old", "new"), drift=False, work=compare, **settings):
    """The Comparison of two prompts. A case with no checks of its own must be answered "yes".

    With `drift`, habits are on too.
    """
    old, new = (Version(p, MODEL, Feature((PromptFile("p.txt", p),))) for p in prompts)
    expect = merged({}, Data("coins", {"equals": "yes"}), Path(root))
    usual = {"drift": default_expect(Path(root))["drift"]} if drift else {}
    cases = tuple(replace(case, expect=usual | (case.expect or expect)) for case in cases)
    settings, scope = (
        SuiteSettings(drift=drift and {"entailment": False}, **settings),
        Scope(Path(root), expect),
    )
    suite = Suite(
        Tree(Path(root)), None, settings, Overrides(), scope, MODEL, new.shared, cases=cases
    )
    engine, sides = engine_on(suite, answer), Sides(old, new, cases)
    engine.services._made[EMBEDDER] = Words()
    return asyncio.run(driven(engine, lambda engine: work(engine, sides), save=False))


def numbered(size, categories=5):
    return [Case(str(n), str(n), str(n % categories)) for n in range(size)]


def flaky_suite(rng, size=200, flaky=30):
    """Each case's chance of passing."""
    return [rng.uniform(0.5, 0.95) for _ in range(flaky)] + [1.0] * (size - flaky)


def compare_coins(old, new, seed, root, *, categories=5, draws=1, **settings):
    """The Comparison of two lists of pass chances. The last case asks for `draws` draws."""
    rng, cases = random.Random(seed), numbered(len(old), categories)
    cases[-1] = replace(cases[-1], draws=draws)

    def toss(request):
        chances = old if request.system.startswith("old") else new
        return "yes" if rng.random() < chances[int(request.messages[-1].content)] else "no"

    return simulate(cases, toss, root, **settings)


def compare_shared(chance, seed, root, **settings):
    """30 cases differ only in a name, which only the new prompt places. Nothing gets worse."""
    rng = random.Random(seed)
    cases = [Case(str(n), "Hi", variables={"name": f"n{n}"}) for n in range(30)]
    prompts = ("Greet.", "Greet {{ name }}.")
    return simulate(
        cases, lambda _: "yes" if rng.random() < chance else "no", root, prompts, **settings
    )


def compare_borderline(seed, root, *, broken=(), tuned=False, **settings):
    """150 cases, whose replies the request's bytes fix. 15 are borderline: any byte can tip them.

    With `tuned`, the old prompt passes all 15 as it is written, so that every flip is a break.
    """
    prompts = ("Sort the query.\nBe brief.", "Be brief.\nSort the query.")

    def answer(request):
        number = int(request.messages[-1].content)
        if number in broken and request.system.startswith("Be"):
            return "no"
        steady = number >= 15 or (tuned and request.system == prompts[0])
        return "yes" if steady or random.Random(f"{seed} {request}").random() < 0.5 else "no"

    return simulate(numbered(150), answer, root, prompts, **settings)
