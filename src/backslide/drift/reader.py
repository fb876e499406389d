"""The two models that drift reads replies with, and what a result must say of their limits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence

from backslide.checks.entailed import Judgement
from backslide.checks.registry import Scored
from backslide.core.errors import EndpointError
from backslide.core.types import Reply
from backslide.drift.parts import Parts
from backslide.meaning import EMBEDDER, ENTAILMENT
from backslide.services.services import Services
from backslide.text.language import language_of


class Reader:
    def __init__(self, services: Services) -> None:
        self.settings = services.suite.settings.drift
        self.embedder = services.get(EMBEDDER)
        self._entailment = services.get(ENTAILMENT)
        self._missing = ""
        self.measured: dict[Hashable, Scored] = {}

    async def judge(self, pairs: Sequence[tuple[str, str]]) -> list[Judgement] | None:
        """None where there is no entailment model.

        A suite that names its embedder and no entailment model may be meant to run offline. It goes
        on without the default one, and says so.
        """
        if self.settings.entailment is False or self._missing:
            return None
        try:
            return list(await self._entailment.judge(pairs))
        except EndpointError as error:
            if self.settings.entailment or not self.settings.model.is_named:
                raise EndpointError(
                    f"drift was not measured, because {error}. Fix that, or set "
                    "`drift: {entailment: false}` or `drift: false` in the suite file.",
                    fatal=True,
                ) from None
            self._missing = str(error)
            return None

    def notes(self, compared: Iterable[Reply]) -> Iterator[str]:
        if self._missing:
            yield (
                "Contradictions were not measured: drift saw only changed figures, values, answers "
                "and plain negations. Name a folder that holds the entailment model in "
                f"`drift.entailment`, or set that to false. The cause: {self._missing}."
            )
        if not self.embedder.english_only:
            return
        codes = (language_of(Parts.of(reply).text) for reply in compared)
        if foreign := Counter(code for code in codes if code not in ("", "en")):
            yield (
                f"{foreign.total()} of the replies compared are in a language other than English "
                f"({', '.join(sorted(foreign))}), and the embedder {self.embedder.name} knows only "
                "English, so their similarity is unreliable. Name a multilingual embedder in "
                "`drift.model`."
            )


def create(services: Services) -> Reader:
    return Reader(services)
