"""Front matter: what a Prompty, dotprompt or GitHub prompt file says of its model."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter

from backslide.core.files import Data
from backslide.core.jsontext import parse_json
from backslide.core.validation import validating
from backslide.core.version import FrontMatter
from backslide.prompts.tools import Tools, as_tools

_PROVIDERS = {
    **dict.fromkeys(("azure_openai", "azureopenai", "azure-openai", "foundry"), "azure"),
    **dict.fromkeys(("googleai", "google", "vertexai"), "gemini"),
}
_PARAMS = {"max_output_tokens": "max_tokens", "stop_sequences": "stop"}
_BESIDE_MESSAGES = (
    *("temperature", "top_p", "max_tokens", "max_completion_tokens", "seed", "stop"),
    *("frequency_penalty", "presence_penalty", "reasoning_effort", "response_format"),
    "tool_choice",
)
_FROM_ENVIRONMENT = re.compile(r"\$\{env:(\w+)(?::([^}]*))?\}")
_PICO_FIELD = re.compile(r"(?P<name>[^?(]*)(?P<optional>\?)?\s*(?:\((?P<kind>.*)\))?")


def front_matter(data: Data) -> FrontMatter:
    front = _from_environment(data.value or {})
    try:
        name, url = _model(front.get("model"))
        params = _params(front, anthropic=name.startswith("anthropic:"))
        listed = params.pop("tools", None) or front.get("tools") or []
        named = tuple(tool for tool in listed if isinstance(tool, str))
        with validating(data, ["tools"]):
            tools = TypeAdapter(Tools).validate_python([] if named else listed)
        return FrontMatter(name, url, params, as_tools(tools), named, _defaults(front))
    except (AttributeError, TypeError, ValueError):
        problem = "the front matter's model, parameters or inputs are in no form that is known"
        raise data.error((), problem) from None


def _from_environment(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _from_environment(item) for key, item in value.items()}
    if isinstance(value, str):
        return _FROM_ENVIRONMENT.sub(lambda m: os.environ.get(m[1], m[2] or ""), value)
    return value


def _model(model: Any) -> tuple[str, str | None]:
    """Its name as we write it, and its address."""
    own: Any = {"id": model} if isinstance(model, str) else model or {}
    own = {**own, **own.get("connection", {}), **own.get("configuration", {})}
    name = own.get("azure_deployment") or own.get("id") or own.get("name") or own.get("model") or ""
    provider = own.get("provider") or own.get("type")
    if not provider and (prefixed := re.fullmatch(r"([\w-]+)[/:](.+)", name)):
        provider, name = prefixed.groups()
    provider = provider or ("anthropic" if name.startswith("claude") else "openai")
    url = own.get("azure_endpoint") or own.get("base_url") or own.get("endpoint") or None
    return name and f"{_PROVIDERS.get(provider.lower(), provider.lower())}:{name}", url


def _params(front: Mapping[str, Any], *, anthropic: bool) -> dict[str, Any]:
    model = front["model"] if isinstance(front.get("model"), dict) else {}
    written = {key: front[key] for key in _BESIDE_MESSAGES if key in front}
    for holder, key in (
        *((front, "config"), (front, "modelParameters")),
        *((model, "parameters"), (model, "options")),
    ):
        written |= holder.get(key) or {}
    params = {}
    for key, value in written.items():
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower()
        params[name if anthropic and name == "stop_sequences" else _PARAMS.get(name, name)] = value
    output = front.get("output") or {}
    if schema := front.get("jsonSchema"):
        schema = parse_json(schema) if isinstance(schema, str) else schema
        params["response_format"] = {"type": "json_schema", "json_schema": schema}
    elif schema := output.get("schema"):
        wrapped = {"name": "output", "schema": _picoschema(schema)}
        params["response_format"] = {"type": "json_schema", "json_schema": wrapped}
    elif output.get("format") == "json" or front.get("responseFormat") == "json_object":
        params["response_format"] = {"type": "json_object"}
    return params


def _defaults(front: Mapping[str, Any]) -> dict[str, Any]:
    inputs = front.get("inputs") or {}
    if isinstance(inputs, list):
        inputs = {one["name"]: one for one in inputs}
    own = {
        n: one["default"] for n, one in inputs.items() if isinstance(one, dict) and "default" in one
    }
    return own | ((front.get("input") or {}).get("default") or {})


def _picoschema(schema: Any) -> dict[str, Any]:
    """Dotprompt's short form, such as `tags?(array, what it is about): string`, as JSON Schema."""
    if isinstance(schema, str):
        kind, _, about = map(str.strip, schema.partition(","))
        if kind not in ("any", "string", "number", "integer", "boolean", "null"):
            raise ValueError("a schema by name is defined in the application")
        return ({} if kind == "any" else {"type": kind}) | ({"description": about} if about else {})
    if schema.get("type") in ("object", "array") or "properties" in schema:
        return dict(schema)
    whole: dict[str, Any] = {"type": "object", "properties": {}, "required": []}
    whole["additionalProperties"] = False
    for key, value in schema.items():
        field: Any = _PICO_FIELD.fullmatch(key)
        kind, _, about = map(str.strip, (field["kind"] or "").partition(","))
        own = {"enum": value} if kind == "enum" else _picoschema(value)
        if kind == "*":
            whole["additionalProperties"] = own
            continue
        own = {"type": "array", "items": own} if kind == "array" else own
        if not field["optional"]:
            whole["required"].append(field["name"])
        elif "enum" in own:
            own["enum"] = [*value, None]
        elif "type" in own:
            own["type"] = [own["type"], "null"]
        whole["properties"][field["name"]] = own | ({"description": about} if about else {})
    return whole
