"""The parameters that promptfoo sends to a model, given the provider's `config`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from backslide.promptfoo.files import Keys
from backslide.promptfoo.values import structure_of

_SAMPLING = ("temperature", "top_p", "top_k")
_COMMON = (*_SAMPLING, "max_tokens", "tools", "tool_choice", "thinking", "service_tier")
_CHAT = (
    *("frequency_penalty", "presence_penalty", "seed", "stop", "response_format", "verbosity"),
    *("max_completion_tokens", "max_output_tokens", "reasoning_effort", "reasoning", "user"),
    *("functions", "function_call", "parallel_tool_calls", "instructions", "store", "metadata"),
    *("prompt_cache_key", "prompt_cache_retention", "safety_identifier", "truncation", "include"),
)
_OWN = {
    "anthropic": ("stop_sequences", "cache_control", "metadata"),
    "azure": (*_CHAT, "data_sources", "dataSources", "deployment_id"),
    "bedrock": ("stop", "stop_sequences", "stopSequences", "additionalModelRequestFields"),
    "openrouter": (*_CHAT, "provider", "models", "route", "transforms"),
}
_DROPPED = {
    "anthropic": ("seed", "stop", "frequency_penalty", "presence_penalty", "response_format"),
    "bedrock": ("anthropic_version",),
    "gemini": ("max_tokens", "top_p", "top_k", "seed"),
    "ollama": ("max_tokens",),
}
"""Settings that are often copied from another vendor's, and that promptfoo does not send either."""
_GENERATION = ("temperature", "topP", "topK", "stopSequences", "maxOutputTokens")
_OLLAMAS_OPTIONS = re.compile(
    r"num_\w+|top_[kp]|(?:min|typical)_p|tfs_z|temperature|seed|stop|\w+_penalty|repeat_last_n"
    r"|mirostat\w*|penalize_newline"
)
_REASONING_GPT = re.compile(r"(?:^|/)(?:o\d|gpt-(?:[5-9]|\d\d\b))")
_CLAUDE_5 = re.compile(r"claude-(?:[a-z]+-)?(?:[5-9]|\d\d)(?!\d)|claude-mythos")
_CLAUDE_4_7 = re.compile(r"claude-[a-z]+-4[-.][7-9](?!\d)")
_MAX_TOKENS = 1024


def parameters(vendor: str, model: str, config: Keys, env: Mapping[str, str]) -> dict[str, Any]:
    config.ignore(*_DROPPED.get(vendor, ()))
    if vendor == "ollama":
        options = _given(config, *filter(_OLLAMAS_OPTIONS.fullmatch, config))
        params = {"options": options} | _given(config, "tools", "format", "think", "keep_alive")
    elif vendor == "gemini":
        params = _gemini(config)
    else:
        params = _chat(vendor, model.lower(), config, env)
    if vendor == "anthropic":
        output = {"effort": config.get("effort"), "format": config.get("output_format")}
        params |= {"output_config": given} if (given := _given(output, *output)) else {}
        params |= config.part("extra_body")
    return params | dict(config.part("passthrough"))


def _given(config: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {str(key): value for key in keys if (value := config.get(key)) is not None}


def _chat(vendor: str, model: str, config: Keys, env: Mapping[str, str]) -> dict[str, Any]:
    own = _given(config, *_COMMON, *_OWN.get(vendor, _CHAT))
    if vendor not in ("anthropic", "bedrock", "cerebras", "fireworks", "litellm", "togetherai"):
        own.pop("top_k", None)
    usual: dict[str, Any] = {"temperature": 0, "max_tokens": _MAX_TOKENS}
    if vendor == "azure":
        usual |= {"top_p": 1, "presence_penalty": 0, "frequency_penalty": 0}
    if config.typed("omitDefaults", bool) or vendor == "local":
        usual = {}
    prefix = "ANTHROPIC" if vendor == "anthropic" else "OPENAI"
    names = (*_SAMPLING[:2], "max_tokens", "presence_penalty", "frequency_penalty")
    variables = Keys({name: env.get(f"{prefix}_{name.upper()}") or None for name in names})
    own = {name: variables.typed(name, float) for name in _given(variables, *names)} | own
    params = usual | own
    if config.typed("isReasoningModel", bool) or _REASONING_GPT.search(model):
        if vendor == "azure" and "max_tokens" in own:
            params.setdefault("max_completion_tokens", own["max_tokens"])
        params.pop("max_tokens", None)
        if own.get("reasoning_effort") != "none" or "temperature" not in own:
            params.pop("temperature", None)
    if "max_output_tokens" in params:
        params.pop("max_tokens", None)
    if "claude" in model or (vendor in ("anthropic", "bedrock") and "thinking" in params):
        _fit_to_claude(params, model, config)
    return params


def _fit_to_claude(params: dict[str, Any], model: str, config: Keys) -> None:
    """Takes out what Claude would answer with an error, and leaves it room to think."""
    thinking = config.part("thinking")
    thinks = thinking.get("type") in ("enabled", "adaptive")
    refused = ["temperature"] if thinks or "top_p" in config else []
    refused += ["top_k"] if thinks else []
    if _CLAUDE_5.search(model) or _CLAUDE_4_7.search(model):
        refused = list(_SAMPLING)
        if thinking.get("type") == "enabled":
            params["thinking"] = {"type": "adaptive"} | _given(thinking, "display")
    for name in refused:
        params.pop(name, None)
    thinks_unasked = not thinking and _CLAUDE_5.search(model)
    if (thinks or thinks_unasked) and params.get("max_tokens") == _MAX_TOKENS:
        params["max_tokens"] = config.get("max_tokens") or 2 * _MAX_TOKENS
    budget = Keys(params.get("thinking")).typed("budget_tokens", float)
    if budget and (config.typed("max_tokens", float) or 2 * _MAX_TOKENS) <= budget:
        params["max_tokens"] = budget + _MAX_TOKENS


def _gemini(config: Keys) -> dict[str, Any]:
    generation = _given(config, *_GENERATION) | dict(config.part("generationConfig"))
    if schema := config.get("responseSchema"):
        schema = structure_of(schema) if isinstance(schema, str) else schema
        generation |= {"response_schema": schema, "response_mime_type": "application/json"}
    beside = _given(config, "systemInstruction", "safetySettings", "tools", "toolConfig")
    return {"generationConfig": generation} | beside
