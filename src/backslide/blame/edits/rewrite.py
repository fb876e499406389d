"""Gives a YAML or JSON file other values, and leaves the rest of its text as it is."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

from backslide.core.errors import BackslideError, UsageError
from backslide.core.files import Data, parse_data
from backslide.core.jsontext import dump_json
from backslide.core.yamltext import yaml_value

Splice = tuple[int, int, str]


class NoPatch(BackslideError):
    """An edit cannot be reverted by a patch. The message says why."""


def rewritten(data: Data, wanted: Any) -> str:
    """The file's text, changed so that it reads as `wanted`."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    text = data.text
    with suppress(UsageError, YAMLError):
        is_json = data.name.lower().endswith(".json")
        root = YAML(typ="base", pure=True).compose(text.replace("\t", " ") if is_json else text)
        for start, end, new in reversed(list(_Splicer(text).splices(root, data.value, wanted))):
            text = text[:start] + new + text[end:]
        # An anchor can carry a change to places where none was meant.
        if parse_data(text, data.name).value == wanted:
            return text
    raise NoPatch(f"{data.name} cannot be changed safely, so revert its edit by hand")


class _Splicer:
    def __init__(self, text: str) -> None:
        self._text = text

    def splices(self, node: Any, have: Any, want: Any) -> Iterator[Splice]:
        """The replacements, in order, that turn a node's value from `have` into `want`."""
        if dump_json(have) == dump_json(want):
            return
        if want and have and type(have) is type(want) and isinstance(want, dict | list):
            yield from self._collection(node, have, want)
        else:
            yield node.start_mark.index, self._end(node), self._written(node, want)

    def _collection(self, node: Any, have: Any, want: Any) -> Iterator[Splice]:
        mapping = isinstance(have, dict)
        old, new = (list(v) if mapping else list(map(dump_json, v)) for v in (have, want))
        olds, news = (list(v.values()) if mapping else v for v in (have, want))
        values = [item[1] if mapping else item for item in node.value]
        merged = mapping and old != [key.value for key, _ in node.value]
        in_step = old == new if mapping else len(old) == len(new)
        starts = None if merged or in_step else self._line_starts(node)
        if in_step and not merged:
            for parts in zip(values, olds, news, strict=True):
                yield from self.splices(*parts)
        elif starts is None:
            yield node.start_mark.index, self._end(node), dump_json(want)
        else:
            indent = " " * node.start_mark.column
            ends = [self._line_end(value) for value in values]
            for tag, i, j, k, m in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
                if tag == "equal" or (not mapping and j - i == m - k):
                    for parts in zip(values[i:j], olds[i:j], news[k:m], strict=True):
                        yield from self.splices(*parts)
                    continue
                heads = [f"{yaml_value(key)}:" if mapping else "-" for key in new[k:m]]
                pairs = zip(heads, news[k:m], strict=True)
                lines = "".join(f"{indent}{head} {yaml_value(value)}\n" for head, value in pairs)
                start = starts[i] if j > i or i == 0 else ends[i - 1]
                end = ends[j - 1] if j > i else start
                if start == len(self._text) and not self._text.endswith("\n"):
                    lines = "\n" + lines
                yield start, end, lines

    def _line_starts(self, node: Any) -> list[int] | None:
        """Where each entry's line starts, or None unless each has lines of its own."""
        if node.flow_style:
            return None
        starts, mapping = [], node.id == "mapping"
        for item in node.value:
            at = (item[0] if mapping else item).start_mark.index
            starts.append(self._text.rfind("\n", 0, at) + 1)
            if self._text[starts[-1] : at].strip() != ("" if mapping else "-"):
                return None
        return starts

    def _end(self, node: Any) -> int:
        """A block's mark takes in the blank lines and comments after it. This does not."""
        while node.id != "scalar" and not node.flow_style:
            node = node.value[-1][1] if node.id == "mapping" else node.value[-1]
        start: int = node.start_mark.index
        return start + len(self._text[start : node.end_mark.index].rstrip())

    def _line_end(self, node: Any) -> int:
        return self._text.find("\n", self._end(node)) + 1 or len(self._text)

    def _written(self, node: Any, value: Any) -> str:
        if node.id == "scalar" and node.style is None and isinstance(value, str):
            was_json = node.value in ("true", "false", "null") or node.value[:1] in "-0123456789"
            return dump_json(value) if was_json else yaml_value(value)
        return dump_json(value)
