"""Whether sources support a figure: the same type, and the same value however it is spelled."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from decimal import Decimal
from functools import cached_property, lru_cache

from backslide.core.jsontext import parse_json
from backslide.grounding.stated import stated
from backslide.text.figures import Day, Figure, Kind, Money, scan
from backslide.text.figures.dates import months_named
from backslide.text.figures.ids import DIGITS, TOKEN, id_value
from backslide.text.figures.keys import ANY, WHOLE, Key, offered, wanted, wants
from backslide.text.figures.links import TEMPLATE
from backslide.text.figures.types import Sense
from backslide.text.figures.units import SCALES, SHARED_SIGNS, currencies_named

_QUOTABLE = (Kind.ID, Kind.DATE, Kind.MONEY, Kind.LINK)
_SHORT = 8000
_ENDS_A_FIGURE = re.compile(rf'[\])]*[.,;:?!]?(?:"|$|\s(?!\d|[A-Z]{{3}}|(?i:{"|".join(SCALES)})))')
_BETWEEN_NAMES = re.compile(r"_|(?<=[a-z]{3})-(?=[A-Z])")
_SPACED_ID = re.compile(r"\b(?:[A-Z]{2,5} \d{2,}+|\d{4}(?: \d{2,4}+){2,7})\b(?! ?%)")
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\[nrt/"\\])+')


class Known:
    """The figures of some source texts. `figure in known` says whether they support it.

    A text is read when it is first needed, and the last few hundred are remembered.
    """

    def __init__(self, *texts: str) -> None:
        readings = (reading for text in texts if text for reading in _readings(text))
        self._sources = list(map(_source, dict.fromkeys(readings)))

    def __contains__(self, figure: Figure) -> bool:
        keys = wanted(figure)
        for source in self._sources:
            if not source.keys.isdisjoint(keys):
                return True
        senses = Sense(figure.kind, figure.value, figure.unit), *figure.senses
        return (
            any(map(self._pieced_together, senses))
            or any(self._has(*key) for key in keys)
            or (bool(figure.parts) and all(self._has(Kind.NUMBER, p, ANY) for p in figure.parts))
        )

    @cached_property
    def figures(self) -> list[tuple[str, Figure]]:
        """Each figure of the sources, with the text that it stands in."""
        return [(source.text, figure) for source in self._sources for figure in source.figures]

    def quotes(self, figure: Figure, written: str) -> bool:
        """Whether a short source has these very characters, which spares reading its figures."""
        quotable = figure.kind in _QUOTABLE and (len(written) >= 5 or not written[0].isdigit())
        return quotable and any(source.quotes(written) for source in self._sources)

    def has_ids_like(self, figure: Figure) -> bool:
        """Whether the sources have ids of this one's family, as `faq-b2` is of `faq-b7`'s."""
        return any(_shape(figure) in source.shapes for source in self._sources)

    def may_be_in(self, price: Figure) -> bool:
        """Whether the sources name this price's currency, or none."""
        named = {code for source in self._sources for code in source.currencies}
        currency = price.value.currency if isinstance(price.value, Money) else ""
        return not (named and currency) or currency in named

    def _has(self, *key: Hashable) -> bool:
        return any(key in source.all_keys for source in self._sources)

    def _pieced_together(self, sense: Sense) -> bool:
        """Whether the sources give a figure in two places: the amount here, the currency there."""
        match sense.value:
            case Money(amount, currency):
                return self._has_amount(amount, SHARED_SIGNS.get(sense.unit, (currency,)))
            case Day(int(year), month, day):
                yearless = self._has(Kind.DATE, Day(None, month, day), WHOLE)
                return yearless and self._has(Kind.NUMBER, year, ANY)
            case str(link) if sense.kind is Kind.LINK:
                return self._has_link(link)
        return False

    def _has_amount(self, amount: Decimal, currencies: tuple[str, ...]) -> bool:
        """Whether a source has the amount as a bare number, and names no other currency."""
        keys = (Kind.NUMBER, amount, ""), (Kind.NUMBER, amount.copy_negate(), "")
        for source in self._sources:
            if not source.keys.isdisjoint(keys):
                named = source.currencies or {c for s in self._sources for c in s.currencies}
                if not named or currencies == ("",) or not named.isdisjoint(currencies):
                    return True
        return False

    def _has_link(self, link: str) -> bool:
        """Whether the sources have its site and its path apart, or a template and its id."""
        host, slash, path = link.partition("/")
        if self._has(Kind.LINK, host) and self._has(Kind.LINK, slash + path, WHOLE):
            return True
        cut = max(link.rfind("/"), link.rfind("=")) + 1
        filling = wants(Kind.ID, id_value(link[cut:]))
        return self._has(TEMPLATE, link[:cut].rstrip("/")) and any(self._has(*k) for k in filling)


class _Indexed:
    def __init__(self, text: str) -> None:
        self.text = text

    def quotes(self, written: str) -> bool:
        text = self.text
        at = text.find(written) if len(text) < _SHORT else -1
        opens = at == 0 or (at > 0 and text[at - 1] in ' \n"([')
        return opens and bool(_ENDS_A_FIGURE.match(text, at + len(written)))

    @cached_property
    def keys(self) -> set[Key]:
        return self._keys(spelled=False)

    @cached_property
    def all_keys(self) -> set[Key]:
        """`keys`, and those that are slower to find and seldom needed."""
        tokens = {token for token in TOKEN.findall(self.text) if not token.isalpha()}
        tokens.update([piece for token in tokens for piece in _BETWEEN_NAMES.split(token)])
        ids = {id_value(token) for token in tokens if not (token.isalpha() or token.isdigit())}
        ids.update(re.findall(r"\[\d{1,4}\]", self.text))
        ids.update(spaced.replace(" ", "").lower() for spaced in _SPACED_ID.findall(self.text))
        keys = self._keys(spelled=True)
        keys.update((Kind.ID, value) for value in ids)
        keys.update((Kind.DATE, Day(None, m, None), WHOLE) for m in months_named(self.text))
        return keys

    @cached_property
    def figures(self) -> list[Figure]:
        """With those that only a label or a JSON key shows to be an id or a price."""
        labelled = (one.figure for one in stated(self.text, numbers=False))
        typed = [figure for figure in labelled if figure.kind in (Kind.ID, Kind.MONEY)]
        return list(dict.fromkeys([*scan(self.text, spelled=True), *typed]))

    @cached_property
    def shapes(self) -> set[str]:
        ids = (one for one in self.figures if one.kind in (Kind.ID, Kind.TERM) and not one.unit)
        return set(map(_shape, ids))

    @cached_property
    def currencies(self) -> frozenset[str]:
        return currencies_named(self.text)

    def _keys(self, *, spelled: bool) -> set[Key]:
        keys: set[Key] = set()
        for figure in scan(self.text, spelled=spelled):
            keys.update(offered(figure))
        return keys


_source = lru_cache(maxsize=256)(_Indexed)


def _shape(figure: Figure) -> str:
    """What the ids of one family share: `doc9` for `doc3` and `doc12`, or a count of digits."""
    value = str(figure.value)
    return "9" * len(value) if value.isdigit() else DIGITS.sub("9", value)


def _readings(text: str) -> Iterable[str]:
    r"""With JSON's escapes undone, and as it stands too, since `C:\temp` holds no tab."""
    return dict.fromkeys([_JSON_ESCAPES.sub(_decoded, text), text]) if "\\" in text else [text]


def _decoded(escapes: re.Match[str]) -> str:
    return str(parse_json(f'"{escapes[0]}"'))
