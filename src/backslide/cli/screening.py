"""What `compare` and `blame` say of their first stage under --dry-run."""

from backslide.cli.driver import plan_words
from backslide.comparing.compare import plan_compare
from backslide.engine.engine import Engine
from backslide.stats.bet import pairs_to_confirm
from backslide.suite.baseline import Sides


def screening_plan(engine: Engine, sides: Sides) -> str:
    screen = plan_words(plan_compare(engine, sides), len(sides.cases))
    return f"{screen} Confirming a regression takes {2 * pairs_to_confirm(1)} or more on top."
