"""Front matter: what a Prompty, dotprompt or GitHub prompt file says of its model."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from typing import Any

from backslide.core.files import Data
from backslide.core.jsontext import map_leaves, parse_json
from backslide.core.names import snake_case
from backslide.core.validation import Tracked
from backslide.core.version import FrontMatter, PromptFile, Syntax
from backslide.core.yamltext import parse_yaml
from backslide.prompts.settings import read_tools

FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)?---[ \t]*(?:\n|\Z)", re.DOTALL)
NOTES = (
    *("name", "displayName", "description", "version", "variant", "authors", "tags", "metadata"),
    *("$schema", "sample", "testData", "evaluators", "stream"),
)
"""The keys that change no request and none of our checks."""

_PROVIDERS = {
    **dict.fromkeys(("azure_openai", "azureopenai", "azure-openai", "foundry"), "azure"),
    **dict.fromkeys(("googleai", "google", "vertexai"), "gemini"),
}
_PARAMS = {"max_output_tokens": "max_tokens", "stop_sequences": "stop"}
_BESIDE_MESSAGES = (
    *("temperature", "top_p", "top_k", "max_tokens", "max_completion_tokens", "seed", "stop"),
    *("stop_sequences", "frequency_penalty", "presence_penalty", "logit_bias", "response_format"),
    *("reasoning_effort", "thinking", "verbosity", "tool_choice", "parallel_tool_calls"),
)
_FROM_ENVIRONMENT = re.compile(r"\$\{env:(\w+)(?::([^}]*))?\}")
_PICO_FIELD = re.compile(r"(?P<name>[^?(]*)(?P<optional>\?)?\s*(?:\((?P<kind>.*)\))?")


def below_front_matter(whole: PromptFile, form: str, syntax: Syntax) -> PromptFile:
    """The template that follows a file's front matter, if it has any."""
    text, head = whole.text, FRONT_MATTER.match(whole.text)
    matter = "\n" * text.count("\n", 0, head.start(1)) + head[1] if head and head[1] else ""
    written = map_leaves(parse_yaml(matter, whole.path), _from_environment)
    front = front_matter(Tracked(Data(whole.path, written, matter)))
    start = head.end() if head else 0
    body = replace(whole, text=text[start:], source=text, first_line=text.count("\n", 0, start) + 1)
    return replace(body, form=form, syntax=syntax, front=front)


def front_matter(front: Tracked) -> FrontMatter:
    """Raises a UsageError for a key that is not read."""
    front.ignore(*NOTES, *(key for key in front if "." in key))  # Dotprompt's extensions have dots.
    if "mustache" in str(front.get("template")):
        raise front.error("only Jinja templates are read in a Prompty file", "template")
    model = front.section("model") if isinstance(front.get("model"), dict) else front
    try:
        name, url = _model(front, model)
        params = _params(front, model, anthropic=name.startswith("anthropic:"))
        listed = params.pop("tools", None) or front.get("tools") or []
        named = tuple(tool for tool in listed if isinstance(tool, str))
        defined = [tool for tool in listed if not isinstance(tool, str)]
        tools = read_tools(front.data.at(["tools"], defined))
        found = FrontMatter(name, url, params, tools, named, _defaults(front))
    except (AttributeError, LookupError, TypeError, ValueError):
        raise front.error(
            "cannot read the model, parameters or inputs. Check their form."
        ) from None
    front.refuse_unread('If it is only a note, move it under "metadata".')
    return found


def _from_environment(text: str) -> str:
    return _FROM_ENVIRONMENT.sub(lambda found: os.environ.get(found[1], found[2] or ""), text)


def _model(front: Tracked, model: Tracked) -> tuple[str, str | None]:
    """The model as `provider:name`, and its address. `model` is its section, or else `front`."""
    if (api := model.first("api", "apiType")) not in (None, "chat"):
        raise model.error(f'the API "{api}" is not read, and only "chat" is', "api")
    link = model.section("configuration" if "configuration" in model else "connection")
    link.ignore("kind", "api_key", "apiKey", "api_version", "apiVersion", "organization", "name")
    name = link.first("azure_deployment", "model") or model.first("id", "model")
    if not name and model is not front:
        name = model.get("name")
    name = _from_environment(name or (link.get("name") if "kind" not in link else None) or "")
    provider = link.get("type") or model.get("provider")
    if not provider and (prefixed := re.fullmatch(r"([\w-]+)[/:](.+)", name)):
        provider, name = prefixed.groups()
    provider = provider or ("anthropic" if name.startswith("claude") else "openai")
    url = link.first("azure_endpoint", "base_url", "endpoint")
    return name and f"{_PROVIDERS.get(provider.lower(), provider.lower())}:{name}", url


def _params(front: Tracked, model: Tracked, *, anthropic: bool) -> dict[str, Any]:
    written = {key: front[key] for key in front if snake_case(key) in _BESIDE_MESSAGES}
    written |= front.first("config", "modelParameters") or {}
    written |= model.first("parameters", "options") or {}
    params = {}
    for key, value in written.items():
        name = snake_case(key)
        params[name if anthropic and name == "stop_sequences" else _PARAMS.get(name, name)] = value
    if "id" not in model:  # Only the later Prompty, whose models have an id, sends its outputs.
        front.ignore("outputs")
    output = front.section("output")
    kind = output.get("format") or params.get("response_format")
    if kind in ("text", "json", "json_object", "json_schema"):
        params.pop("response_format", None)
    elif isinstance(kind, str):
        raise front.error(f'the format "{kind}" is not read. Write text or json.', "output")
    if schema := front.get("jsonSchema"):
        schema = parse_json(schema) if isinstance(schema, str) else schema
        params["response_format"] = {"type": "json_schema", "json_schema": schema}
    elif schema := output.get("schema"):
        wrapped = {"name": "output", "schema": _picoschema(schema)}
        params["response_format"] = {"type": "json_schema", "json_schema": wrapped}
    elif kind in ("json", "json_object"):
        params["response_format"] = {"type": "json_object"}
    elif kind == "json_schema":
        raise front.error("json_schema is asked for, and no schema is given")
    return params


def _defaults(front: Tracked) -> dict[str, Any]:
    inputs = front.get("inputs") or {}
    if isinstance(inputs, list):
        inputs = {one["name"]: one for one in inputs}
    own = {
        n: one["default"] for n, one in inputs.items() if isinstance(one, dict) and "default" in one
    }
    front.section("input").ignore("schema")
    return own | (front.section("input").get("default") or {})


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
