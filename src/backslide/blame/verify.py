"""Checks causes both ways, on draws that the search never saw.

Each claim is a bet of the gate's, that one hybrid is worse than another:

- a cause alone is worse than the variant with every cause taken out;
- a cause of several edits is worse than itself less any one of them.

If an edit is innocent, one of these pairs is no worse, and its bet is won with a chance of at most
0.01 in all attempts together, whatever the rates. The same draws must also show that each cause
fails as the variant does, and that the variant without them is as well as the baseline.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

from backslide.blame.trials import DECISIVE, Edits, Trials
from backslide.core.waiting import together
from backslide.engine.outcome import Draw
from backslide.stats.bet import MAX_PAIRS, Bet, Move, Standing
from backslide.stats.levels import CONFIRM_LEVEL

ATTEMPTS = 2
_DRAWS_PER_ATTEMPT = 10_000


async def verified(
    trials: Trials, causes: Sequence[Edits], units: Sequence[Edits], attempt: int
) -> bool:
    oracle = trials.oracle
    repaired = oracle.edits.difference(*causes)
    claims = [(cause, repaired) for cause in causes]
    claims += [(cause, cause - unit) for cause in causes for unit in units if unit < cause]
    bets = {claim: Bet(oracle.case.draws) for claim in claims}
    signs = {repaired: -1, **dict.fromkeys(causes, 1)}
    seen: dict[Edits, list[bool]] = defaultdict(list)
    for number in count():
        waiting = [claim for claim, bet in bets.items() if bet.standing is None]
        leads = {hybrid: sign * trials.weight(seen[hybrid]) for hybrid, sign in signs.items()}
        unsure = [hybrid for hybrid, lead in leads.items() if lead < DECISIVE]
        if any(bet.standing not in (None, Standing.CONFIRMED) for bet in bets.values()):
            break
        if not (waiting or unsure):
            return True
        if not waiting and (number >= 2 * MAX_PAIRS or min(leads.values()) <= -DECISIVE):
            break
        hybrids = list(dict.fromkeys([*(hybrid for claim in waiting for hybrid in claim), *unsure]))
        n = Draw.VERIFY + attempt * _DRAWS_PER_ATTEMPT + number
        results = await together(oracle.fails(hybrid, n) for hybrid in hybrids)
        for hybrid, failed in zip(hybrids, results, strict=True):
            seen[hybrid].append(failed)
        for worse, better in waiting:
            move = Move.between(seen[better][-1], seen[worse][-1])
            bets[worse, better].add(move, ATTEMPTS / CONFIRM_LEVEL)
    return False
