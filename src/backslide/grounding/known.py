"""Whether sources support a figure: the same type, and the same value however it is spelled."""

from __future__ import annotations

import re
from collections.abc import Hashable
from decimal import Decimal
from functools import cached_property, lru_cache

from backslide.core.jsontext import parse_json
from backslide.grounding.stated import stated
from backslide.text.figures import Day, Figure, Kind, Sense, scan
from backslide.text.figures.dates import MONTHS
from backslide.text.figures.ids import DIGITS, TOKEN, id_value
from backslide.text.figures.keys import ANY, WHOLE, Key, offered, wanted, wants
from backslide.text.figures.links import TEMPLATE
from backslide.text.figures.units import SCALES, codes_of, currencies_named

_QUOTABLE = (Kind.ID, Kind.DATE, Kind.MONEY, Kind.LINK)
_SHORT = 8000
_SCALE = "|".join(word for word in SCALES if len(word) > 1 or not word.isascii())
_ENDS_A_FIGURE = re.compile(rf'[\])]*[.,;:?!]?(?:"|$|\s(?!\d|[A-Z]{{3}}|(?i:{_SCALE})))')
_BETWEEN_NAMES = re.compile(r"_|(?<=[a-z]{3})-(?=[A-Z])")
_SPACED_ID = re.compile(r"\b(?:[A-Z]{2,5} \d{2,}+|\d{4}(?: \d{2,4}+){2,7})\b(?! ?%)")
_ESCAPE = r'\\(?:u[0-9a-fA-F]{4}|[nrt/"\\])'
_JSON_ESCAPES = re.compile(f"{_ESCAPE}(?:{_ESCAPE})*")


class Known:
    """The figures of some source texts. `figure in known` says whether they support it.

    A text is read when it is first needed, and the last few hundred are remembered.
    """

    def __init__(self, *texts: str) -> None:
        self._sources = [source for text in dict.fromkeys(texts) for source in _sources(text)]

    def __contains__(self, figure: Figure) -> bool:
        keys = wanted(figure)
        return (
            any(not source.keys.isdisjoint(keys) for source in self._sources)
            or any(map(self._pieced_together, figure.senses))
            or any(self._has(*key) for key in keys)
            or (bool(figure.parts) and all(self._has(Kind.NUMBER, p, ANY) for p in figure.parts))
        )

    @cached_property
    def figures(self) -> list[tuple[str, Figure]]:
        """Each figure of the sources, with the text that it stands in."""
        return [(source.text, figure) for source in self._sources for figure in source.figures]

    def of_kind(self, kind: Kind) -> list[Figure]:
        return [figure for _, figure in self.figures if figure.kind is kind]

    def quotes(self, figure: Figure, written: str) -> bool:
        """Whether a short source has these very characters, which spares reading its figures."""
        if figure.kind in _QUOTABLE and (len(written) >= 5 or not written[0].isdigit()):
            for source in self._sources:
                at = text.find(written) if len(text := source.text) < _SHORT else -1
                opens = at >= 0 and text[at - 1 : at] in ' \n"(['
                if opens and _ENDS_A_FIGURE.match(text, at + len(written)):
                    return True
        return False

    def has_ids_like(self, figure: Figure) -> bool:
        """Whether the sources have ids of this one's family, as `faq-b2` is of `faq-b7`'s."""
        return any(_shape(figure) in source.shapes for source in self._sources)

    def may_be_in(self, currency: str, named: frozenset[str] = frozenset()) -> bool:
        """Whether this currency is among those `named`, or else those that any source names."""
        named = named.union(*(() if named else (source.currencies for source in self._sources)))
        return not (named and currency) or not named.isdisjoint(codes_of(currency))

    def _has(self, *key: Hashable) -> bool:
        return any(key in source.all_keys for source in self._sources)

    def _pieced_together(self, sense: Sense) -> bool:
        """Whether the sources give a figure in two places: the amount here, the currency there."""
        match sense:
            case Kind.MONEY, Decimal() as amount, currency:
                bare = (Kind.NUMBER, amount, ""), (Kind.NUMBER, amount.copy_negate(), "")
                having = (source for source in self._sources if not source.keys.isdisjoint(bare))
                return any(self.may_be_in(currency, source.currencies) for source in having)
            case _, Day(int(year), month, day), _:
                yearless = self._has(Kind.DATE, Day(None, month, day), WHOLE)
                return yearless and self._has(Kind.NUMBER, year, ANY)
            case Kind.LINK, str(link), _:  # Its site and its path, or a template and its id.
                host, slash, path = link.partition("/")
                if self._has(Kind.LINK, host) and self._has(Kind.LINK, slash + path, WHOLE):
                    return True
                cut = max(link.rfind("/"), link.rfind("=")) + 1
                has_id = any(self._has(*key) for key in wants(Kind.ID, id_value(link[cut:])))
                return has_id and self._has(TEMPLATE, link[:cut].rstrip("/"))
        return False


class _Source:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def keys(self) -> set[Key]:
        return {key for figure in scan(self.text) for key in offered(figure)}

    @cached_property
    def all_keys(self) -> set[Key]:
        """`keys`, and those that are slower to find and seldom needed."""
        tokens = {token for token in TOKEN.findall(self.text) if not token.isalpha()}
        tokens.update([piece for token in tokens for piece in _BETWEEN_NAMES.split(token)])
        ids = {id_value(token) for token in tokens if not (token.isalpha() or token.isdigit())}
        ids.update(re.findall(r"\[\d{1,4}\]", self.text))
        ids.update(spaced.replace(" ", "").lower() for spaced in _SPACED_ID.findall(self.text))
        months = {MONTHS.get(word.lower()) for word in re.findall(r"[^\W\d_]{4,}|May", self.text)}
        return {
            *(key for figure in self._spelled_too for key in offered(figure)),
            *((Kind.ID, value) for value in ids),
            *((Kind.DATE, Day(None, month, None), WHOLE) for month in months if month),
        }

    @cached_property
    def figures(self) -> list[Figure]:
        """With those that only a label or a JSON key shows to be an id or a price."""
        labelled = (one.figure for one in stated(self.text, numbers=False))
        typed = [figure for figure in labelled if figure.kind in (Kind.ID, Kind.MONEY)]
        return list(dict.fromkeys([*self._spelled_too, *typed]))

    @cached_property
    def shapes(self) -> set[str]:
        return {_shape(f) for f in self.figures if f.kind in (Kind.ID, Kind.TERM) and not f.unit}

    @cached_property
    def currencies(self) -> frozenset[str]:
        return currencies_named(self.text)

    @cached_property
    def _spelled_too(self) -> list[Figure]:
        return list(scan(self.text, spelled=True))


def _shape(figure: Figure) -> str:
    """What the ids of one family share: `doc9` for `doc3` and `doc12`, or a count of digits."""
    value = str(figure.value)
    return "9" * len(value) if value.isdigit() else DIGITS.sub("9", value)


@lru_cache(maxsize=256)
def _sources(text: str) -> list[_Source]:
    r"""With JSON's escapes undone, and as it stands too, since `C:\temp` holds no tab."""
    decoded = _JSON_ESCAPES.sub(lambda escapes: parse_json(f'"{escapes[0]}"'), text)
    return [_Source(one) for one in dict.fromkeys((decoded, text)) if one]
