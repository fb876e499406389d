"""The suite file's JSON Schema, for editors. `python -m backslide.suite.schema FILE` writes it.

pydantic describes each setting in its full form. The shorthands are ours, so they are added here,
where the validator that accepts each is met.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from backslide.checks.registry import all_checks
from backslide.checks.settings import ANY_CASE, NOT_TRUE, Options, as_list
from backslide.core.files import write_text
from backslide.core.jsontext import as_text
from backslide.core.tools import definitions
from backslide.prompts.settings import ToolSettings
from backslide.suite.settings import SuiteSettings

SCHEMA_NAME = "backslide.schema.json"

_NULL = {"type": "null"}
_MODELS = ("model", "model-fields", "function-before", "definition-ref")


def _any_case(words: Iterable[str]) -> JsonSchemaValue:
    """JSON Schema's patterns have no flag for letter case."""
    spelt = ("".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in word) for word in words)
    return {"type": "string", "pattern": f"^({'|'.join(spelt)})$"}


_SWITCH = {"anyOf": [{"type": "boolean"}, _any_case(["true", "false", "yes", "no", "on", "off"])]}
_OFF = {"anyOf": [{"const": False}, _any_case(["no", "off"])]}
_ON = _any_case(["true", "yes", "on"])


class _WithShorthands(GenerateJsonSchema):
    def function_before_schema(
        self, schema: core_schema.BeforeValidatorFunctionSchema
    ) -> JsonSchemaValue:
        full, function = super().function_before_schema(schema), schema["function"]["function"]
        if function in (as_list, definitions):
            return self._either(full["items"], full)
        if function is as_text:
            full.pop("format", None)  # An editor would hold a Python pattern to JavaScript's rules.
            return self._either(full, {"type": ["number", "boolean"]})
        if function is ANY_CASE.func and (words := self.resolve_ref_schema(full).get("enum")):
            return self._either(full, _any_case(words))
        declared = "json_schema_input_schema" in schema or function is NOT_TRUE.func
        if declared or schema["schema"]["type"] in _MODELS:
            return full
        # This validator may take any word, and an editor must not refuse what the loader accepts.
        return self._either(full, {"type": ["string", "number", "boolean"]})

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        return dict(_SWITCH)

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        full, kind = super().model_schema(schema), schema["cls"]
        if not issubclass(kind, Options):
            return full
        keys, required = full["properties"], full.get("required", ())
        forms = [full] if required else [full, {"const": True}, _NULL]
        if kind.shorthand:
            forms.append({"allOf": [dict(keys[kind.shorthand])], "not": {"type": "object"}})
        if "enabled" in keys:
            forms.append(_SWITCH)
        for name in keys.keys() - required:  # A key with no value takes its default.
            notes = {k: keys[name].pop(k) for k in ("description", "default") if k in keys[name]}
            keys[name] = self._either(keys[name], _NULL) | notes
        if kind is ToolSettings:  # OpenAI's and Anthropic's own forms.
            keys |= {"type": {"type": "string"}, "input_schema": keys["parameters"]}
            forms.append(
                {"type": "object", "required": ["function"], "properties": {"function": full}}
            )
        return self._either(*forms)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def _either(self, *forms: JsonSchemaValue) -> JsonSchemaValue:
        return self.get_flattened_anyof(list(forms))


def suite_schema() -> dict[str, Any]:
    """Draft 7, the one that editors know best. It covers the built-in checks."""
    checks = {
        name: check
        for name, check in sorted(all_checks().items())
        if check.is_ours and check.listed
    }
    types = {name: check.setting_type for name, check in checks.items()}
    schemas, shared = TypeAdapter.json_schemas(
        [(name, "validation", t) for name, t in (types | {"": TypeAdapter(SuiteSettings)}).items()],
        ref_template="#/definitions/{model}",
        schema_generator=_WithShorthands,
    )
    named = shared["$defs"]
    suite = named.pop(SuiteSettings.__name__)["anyOf"][0]
    settings = {
        name: {
            "description": " ".join(f"{check.mode}: {check.function.__doc__}".split()),
            "anyOf": [schemas[name, "validation"], _OFF, _ON],
        }
        for name, check in checks.items()
    }
    suite["properties"]["expect"] = {
        "description": SuiteSettings.model_fields["expect"].description,
        "type": ["object", "null"],
        "properties": settings,
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        **suite,
        "title": "Backslide suite",
        # A suite that names modules of its own checks can expect what this schema cannot know.
        "if": {"not": {"required": ["checks"]}},
        "then": {"properties": {"expect": {"propertyNames": {"enum": list(checks)}}}},
        "definitions": named,
    }


def schema_text() -> str:
    return json.dumps(suite_schema(), indent=2, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    write_text(Path(sys.argv[1] if sys.argv[1:] else SCHEMA_NAME), schema_text())
