"""Tool definitions, as any vendor or framework writes them."""

from __future__ import annotations

from typing import Any

LISTS = ("tools", "functions", "function_declarations", "functionDeclarations")
SCHEMAS = (
    *("parameters", "input_schema", "inputSchema", "args_schema"),
    *("parameters_json_schema", "parametersJsonSchema", "params_json_schema"),
)
_NOT_FOR_THE_MODEL = (
    *("type", "title", "annotations", "outputSchema", "output_schema", "icons", "execution"),
    *("_meta", "meta", "metadata", "tags", "return_direct", "response_format"),
    *("response", "response_json_schema", "responseJsonSchema", "behavior"),
)


def definitions(raw: Any) -> list[Any]:
    """Each tool in a list, in an MCP server's answer to `tools/list`, or in Gemini's groups."""
    found: list[Any] = []
    for item in raw if isinstance(raw, list | tuple) else [raw]:
        if isinstance(item, dict) and "name" not in item:
            groups = [item[key] for key in ("result", *LISTS) if item.get(key) is not None]
            found += definitions(groups[0]) if groups else [item]
        else:
            found.append(item)
    return found


def unwrapped(raw: Any) -> Any:
    """A vendor's definition in our own form. A key that we do not know stays, to be refused."""
    if not isinstance(raw, dict):
        return raw
    inner = next((raw[k] for k in ("function", "toolSpec") if isinstance(raw.get(k), dict)), raw)
    raw = {"cache_control": raw.get("cache_control"), **inner}
    if "name" not in raw and raw.get("type") not in (None, "function"):
        raise ValueError(
            f'"{raw["type"]}" is not a function, and only functions can be listed here. '
            "To test a vendor's own tools, make your application the model."
        )
    tool = {}
    for key, value in raw.items():
        if key in SCHEMAS and value is not None:
            tool["parameters"] = _json_schema(value)
        elif key not in _NOT_FOR_THE_MODEL and value is not None:
            tool[key] = value
    return tool


def _json_schema(schema: Any) -> Any:
    """Bedrock nests a schema under `json`, and Gemini writes its types in capitals."""
    if not isinstance(schema, dict):
        return schema
    if list(schema) == ["json"]:
        return schema["json"]
    return _in_small_letters(schema) if schema.get("type") == "OBJECT" else schema


def _in_small_letters(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_in_small_letters(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value.lower() if key == "type" and isinstance(value, str) else _in_small_letters(value)
        for key, value in schema.items()
        if value is not None
    }
