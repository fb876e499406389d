"""JSON Schemas and Pydantic models, behind one way to list what a value breaks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from pydantic import BaseModel, PlainValidator, ValidationError, ValidationInfo

from backslide.checks.settings import as_list, root_of
from backslide.core.errors import UsageError
from backslide.core.files import read_data
from backslide.core.imports import import_object
from backslide.core.jsonspans import span_of
from backslide.core.jsontext import dump_json, parse_json
from backslide.core.types import Finding
from backslide.text.words import word_set

_FORBIDDEN = "forbidden field"
_LONGEST_DETAIL, _MOST_PLACED = 300, 50
_RULES = {
    "missing field": ("required", "missing"),
    "wrong type": ("type",),
    "value outside the enum": ("enum", "const", "constant", "literal_error"),
    _FORBIDDEN: ("additionalProperties", "unevaluatedProperties", "extra_forbidden"),
}
_RULE_NAMES = {keyword: name for name, keywords in _RULES.items() for keyword in keywords}
_KEYWORDS = word_set(
    "type enum const $ref $dynamicRef allOf anyOf oneOf not if properties patternProperties "
    "additionalProperties unevaluatedProperties propertyNames required dependentRequired "
    "dependentSchemas dependencies minProperties maxProperties items prefixItems unevaluatedItems "
    "contains minItems maxItems uniqueItems minimum maximum exclusiveMinimum exclusiveMaximum "
    "multipleOf minLength maxLength pattern"
)
_WRAPPERS = (
    *("schema", "json_schema", "response_format", "format", "text", "function", "parameters"),
    *("input_schema", "outputSchema", "inputSchema", "responseSchema", "response_schema"),
)
_OF_THE_DOCUMENT = ("$schema", "$id", "$defs", "definitions", "components")
_MODEL_NAME = re.compile(r"[\w.]+:[\w.]+")


@dataclass(frozen=True)
class Shape:
    """A JSON Schema or a Pydantic model, ready to validate."""

    _validator: Any
    needs_json: bool = False
    """It came in a vendor's response format, so YAML will not do."""

    def violations(self, value: Any, text: str = "", start: int = 0) -> Iterator[Finding]:
        """A finding for each broken rule, with its span where the value's `text` is given."""
        for count, (path, keyword, detail) in enumerate(self._broken(value)):
            finding = _violation(path, keyword, detail)
            if text and count < _MOST_PLACED:
                first, last = span_of(text, path, start)
                finding = replace(finding, start=first, end=last)
            yield finding

    def _broken(self, value: Any) -> Iterator[tuple[Sequence[str | int], str, str]]:
        if not isinstance(self._validator, type):
            for error in self._validator.iter_errors(value):
                # The place of a missing or forbidden field is the field, as it is for Pydantic.
                kind, path = error.kind, error.instance_path
                named = [kind.property] if kind.name == "required" else []
                if _RULE_NAMES.get(kind.name) == _FORBIDDEN:
                    named = kind.unexpected
                for place in [[*path, name] for name in named] or [path]:
                    yield place, kind.name, error.message
            return
        try:
            self._validator.model_validate_json(dump_json(value))  # type: ignore[attr-defined]
        except ValidationError as errors:
            for detail in errors.errors():
                kind = "type" if detail["type"].endswith(("_type", "_parsing")) else detail["type"]
                yield detail["loc"], kind, detail["msg"]


@lru_cache(maxsize=256)
def compile_schema(text: str, base_uri: str | None = None) -> Shape:
    """Compile a JSON Schema given as JSON text. Raises ValueError if it is not valid."""
    import jsonschema_rs

    try:
        return Shape(
            jsonschema_rs.validator_for(
                _from_openapi(parse_json(text)),
                validate_formats=True,
                retriever=_local_only,
                base_uri=base_uri,
            )
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        path = "/".join(map(str, getattr(error, "instance_path", ())))
        where = f" at {path}" if path else ""
        problem = str(error).splitlines()[0]
        raise ValueError(f"is not a valid JSON Schema{where}: {problem}") from None


def _violation(path: Sequence[str | int], keyword: str, detail: str) -> Finding:
    place = "$" + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    rule = _RULE_NAMES.get(keyword, f"breaks {keyword}")
    general_place = re.sub(r"\[\d+\]", "[]", place)
    # A long detail quotes most of the reply. Cutting it short could show half of a secret.
    said = f": {detail}" if len(detail) <= _LONGEST_DETAIL else ""
    return Finding(f"{place}: {rule}{said}", cause=f"{rule} at {general_place}")


def _local_only(uri: str) -> Any:
    parts = urlsplit(uri)
    if parts.scheme != "file" or parts.netloc:
        raise ValueError("a remote $ref is never fetched; save it beside the schema")
    return _from_openapi(read_data(Path(url2pathname(parts.path))).value)


def _from_openapi(schema: Any) -> Any:
    """The schema with each `nullable: true` said as JSON Schema says it."""
    if isinstance(schema, list):
        return [_from_openapi(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {key: _from_openapi(value) for key, value in schema.items()}
    if schema.get("nullable") is not True:
        return schema
    if schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "const", "not"}:
        shared = {key: schema.pop(key) for key in _OF_THE_DOCUMENT if key in schema}
        return {**shared, "if": {"type": "null"}, "else": schema}
    for key, null in (("type", "null"), ("enum", None)):
        if key in schema and null not in (listed := as_list(schema[key])):
            schema[key] = [*listed, null]
    return schema


def _unwrapped(raw: dict[str, Any]) -> dict[str, Any]:
    """The schema inside a vendor's response format or tool definition, or else `raw` itself."""
    if raw.get("type") in ("json_schema", "function") or raw.keys().isdisjoint(_KEYWORDS):
        for key in _WRAPPERS:
            if isinstance(raw.get(key), dict):
                return _unwrapped(raw[key])
    if raw and raw.keys().isdisjoint(_KEYWORDS):
        raise ValueError(
            f"would pass any JSON: it has only {', '.join(map(str, raw))} at its top, "
            "and no rule such as type, properties or $ref"
        )
    return raw


def asked_schema(params: Mapping[str, Any]) -> dict[str, Any] | None:
    """The schema to which a model's parameters hold its reply, in any vendor's words."""
    for key in ("response_format", "text", "output_config", "output_format"):
        match params.get(key):
            case (
                {"json_schema": {"schema": dict(schema)}}
                | {"format": {"schema": dict(schema)}}
                | {"schema": dict(schema)}
            ) if not schema.keys().isdisjoint(_KEYWORDS):
                return {"json_schema": schema}
    return None


def _load(raw: Any, info: ValidationInfo) -> Shape:
    root = root_of(info)
    try:
        if isinstance(raw, str) and _MODEL_NAME.fullmatch(raw):
            raw = import_object(raw, root)
        if isinstance(raw, type) and issubclass(raw, BaseModel):
            return Shape(raw)
        place = root / "inline.json"
        if isinstance(raw, str):
            place = root / raw
            raw = read_data(place, raw).value
    except UsageError as error:
        raise ValueError(str(error)) from None
    if not isinstance(raw, dict):
        raise ValueError("must be a JSON Schema, the path of one, or module:PydanticModel")
    shape = compile_schema(dump_json(schema := _unwrapped(raw)), place.absolute().as_uri())
    return replace(shape, needs_json=schema is not raw)


Schema = Annotated[Shape, PlainValidator(_load, json_schema_input_type=str | dict[str, Any])]
