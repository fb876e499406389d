"""The shipped comparison, run on a model that is a set of seeded coins."""

import asyncio
import random
from dataclasses import replace
from pathlib import Path

from backslide.analysis.compare import compare
from backslide.core.files import Data
from backslide.core.types import Case, Reply
from backslide.core.version import Feature, ModelSpec, PromptFile, Version
from backslide.engine.engine import Engine
from backslide.suite.baseline import Sides
from backslide.suite.expect import merged
from backslide.suite.load import Overrides, Suite
from backslide.suite.records import Scope
from backslide.suite.settings import SuiteSettings

MODEL = ModelSpec("openai:coins", base_url="http://127.0.0.1")
OLD, NEW = (Version(s, MODEL, Feature((PromptFile("p.txt", s),))) for s in ("old", "new"))


def flaky_suite(rng, size=200, flaky=30):
    """Each case's chance of passing."""
    return [rng.uniform(0.5, 0.95) for _ in range(flaky)] + [1.0] * (size - flaky)


def compare_coins(old, new, seed, root, *, categories=5, draws=1):
    """The Comparison of two lists of pass chances. The last case asks for `draws` draws."""
    rng = random.Random(seed)
    expect = merged({}, {"equals": "yes"}, Data("coins", {}), (), Path(root))
    cases = [Case(str(n), str(n), str(n % categories), expect=expect) for n in range(len(old))]
    cases[-1] = replace(cases[-1], draws=draws)
    settings, scope = SuiteSettings(drift=False), Scope(Path(root), expect)
    suite = Suite(Path(root), None, settings, Overrides(), scope, MODEL, NEW.shared)
    engine = Engine(replace(suite, cases=tuple(cases)))

    async def toss(spec, request, n=0, anew=False):
        engine.caller.spend()
        chance = (old if request.system == "old" else new)[int(request.messages[-1].content)]
        return Reply("yes" if rng.random() < chance else "no"), False

    engine.caller.ask = toss
    return asyncio.run(compare(engine, Sides(OLD, NEW, tuple(cases))))
