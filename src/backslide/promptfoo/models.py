"""A config's providers, as models of our table or as applications."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from backslide.checks.settings import as_list
from backslide.core.files import DOCUMENTS
from backslide.core.hashes import digest
from backslide.core.jsontext import map_leaves
from backslide.core.providers import PROVIDERS
from backslide.core.version import ModelSpec
from backslide.promptfoo import nunjucks
from backslide.promptfoo.files import Files, is_file, unsupported
from backslide.promptfoo.scripts import code_file, transform_code
from backslide.promptfoo.values import structure_of

_LIKE_OPENAI = {
    "cerebras": ("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
    "deepseek": ("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    "fireworks": ("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
    "github": ("https://models.github.ai/inference", "GITHUB_TOKEN"),
    "litellm": ("http://localhost:4000", "LITELLM_API_KEY"),
    "mistral": ("https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    "perplexity": ("https://api.perplexity.ai", "PERPLEXITY_API_KEY"),
    "togetherai": ("https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    "xai": ("https://api.x.ai/v1", "XAI_API_KEY"),
}
_ALIASES = {"azureopenai": "azure", "google": "gemini"}
_KINDS = ("chat", "messages", "responses", "converse", "completion")
_NO_CHAT = re.compile(
    r"(?:embeddings?|image|video|assistant|realtime|moderation|agents?|live|kb)\b|.*-sdk$"
)
_THINKS = re.compile(r"(?:^|/)(?:o\d|gpt-(?:[5-9]|\d\d\b))")
_PARAMS = (
    *("temperature", "max_tokens", "max_completion_tokens", "max_output_tokens", "top_p", "top_k"),
    *("frequency_penalty", "presence_penalty", "seed", "stop", "stop_sequences", "response_format"),
    *("tools", "tool_choice", "functions", "function_call", "parallel_tool_calls", "instructions"),
    *("reasoning_effort", "reasoning", "verbosity", "thinking", "output_format", "service_tier"),
)
_BESIDE_OLLAMAS_OPTIONS = ("tools", "format", "think", "keep_alive")
_GENERATION = ("temperature", "topP", "topK", "stopSequences", "maxOutputTokens")
_BESIDE_GENERATION = ("systemInstruction", "safetySettings", "tools", "toolConfig")
_OLLAMAS_OPTIONS = re.compile(
    r"num_\w+|top_[kp]|(?:min|typical)_p|tfs_z|temperature|seed|stop|\w+_penalty|repeat_last_n"
    r"|mirostat\w*|penalize_newline"
)
_CHANGES_THE_ANSWER = (
    "mcp",
    "functionToolCallbacks",
    "request",
    "transformRequest",
    "sessionParser",
    "signatureAuth",
    "auth",
)


@dataclass(frozen=True)
class Provider:
    id: str
    spec: ModelSpec
    config: Mapping[str, Any] = field(default_factory=dict)
    label: str = ""
    transform: str = ""
    prompts: tuple[str, ...] | None = None
    """The labels of the only prompts that it meets."""

    @property
    def name(self) -> str:
        return self.label or self.id

    @property
    def about(self) -> dict[str, Any]:
        """As the user's code is told of it."""
        return {"id": self.id, "label": self.label or None}

    def with_config(
        self, config: Mapping[str, Any], files: Files, env: Mapping[str, str]
    ) -> Provider:
        """A prompt or a test can set parameters over the provider's own."""
        written = {"id": self.id, "config": {**self.config, **config}}
        other = _provider({**written, "transform": self.transform}, files, env)
        return replace(self, spec=other.spec, config=other.config)


def providers_of(written: Any, files: Files, env: Mapping[str, str]) -> Iterator[Provider]:
    for one in as_list(written):
        name = one.get("id") if isinstance(one, dict) else one
        if is_file(name) and name.lower().endswith(DOCUMENTS):
            own = {k: v for k, v in one.items() if k != "id"} if isinstance(one, dict) else {}
            for file in files.matching(name):
                for inner in as_list(files.data(file)):
                    yield from providers_of({**inner, **own} if own else inner, files, env)
        elif isinstance(one, dict) and name is None and len(one) == 1:
            ((name, rest),) = one.items()
            yield _provider(
                {**(rest or {}), "id": name, "label": (rest or {}).get("id")}, files, env, one
            )
        elif isinstance(name, str):
            yield _provider(one if isinstance(one, dict) else {"id": one}, files, env)
        else:
            raise unsupported("a provider with no id", one)


def _provider(
    written: Mapping[str, Any], files: Files, env: Mapping[str, str], place: Any = None
) -> Provider:
    env = {**env, **(written.get("env") or {})}
    name = nunjucks.fill_environment(written["id"], env)
    config = map_leaves(written.get("config") or {}, lambda text: _setting(text, files, env))
    application = _application(name, config, files)
    reads_its_own_config = application and application.options["kind"] != "http"
    for key in _CHANGES_THE_ANSWER:
        if config.get(key) and not reads_its_own_config:
            raise unsupported(f"`{key}` in a provider's config", written.get("config"), written)
    if (spec := application or _model(name, config, env)) is None:
        raise unsupported(f'the provider "{name}"', written["id"], written, place)
    only = written.get("prompts")
    label, transform = written.get("label") or "", written.get("transform") or ""
    if transform:  # Two sides that differ only in it must not pass for the same.
        code = transform_code(transform)
        spec = replace(spec, version=digest(transform, code.path and files.text(code.path)))
    return Provider(str(name), spec, config, str(label), transform, only and tuple(only))


def _setting(text: str, files: Files, env: Mapping[str, str]) -> Any:
    text = nunjucks.fill_environment(text, env)
    if not is_file(text) or code_file(text):
        return text
    return files.data(text) if text.lower().endswith(DOCUMENTS) else str(files.text(text))


def _application(name: str, config: Mapping[str, Any], files: Files) -> ModelSpec | None:
    prefix = name.partition(":")[0]
    if prefix in ("echo", "exec", "http", "https"):
        kind = prefix.removesuffix("s")
    elif code := code_file(name.removeprefix("python:")):
        files.bytes_of(code.path)
        kind = "code"
    else:
        return None
    return ModelSpec(
        f"promptfoo:{name}",
        options={"kind": kind, "config": config, "folder": str(files.folder.resolve())},
    )


def _model(name: str, config: Mapping[str, Any], env: Mapping[str, str]) -> ModelSpec | None:
    vendor, _, model = name.partition(":")
    vendor = _ALIASES.get(vendor, vendor)
    kind, _, rest = model.partition(":")
    kind, model = (kind, rest) if kind in _KINDS else ("", model)
    model = model or config.get("model") or config.get("deploymentName") or ""
    is_known = vendor in _LIKE_OPENAI or (vendor in PROVIDERS and not PROVIDERS[vendor].application)
    is_chat = not _NO_CHAT.match(model) and (vendor, kind) != ("openai", "completion")
    if not (is_known and model and is_chat):
        return None
    ours = "openai" if vendor in _LIKE_OPENAI else vendor
    url, key_env = _address(vendor, config, env)
    key_env = config.get("apiKeyEnvar") or key_env
    headers = {key: str(value) for key, value in (config.get("headers") or {}).items()}
    if key := config.get("apiKey") or env.get(key_env):
        header = "x-goog-api-key" if vendor == "gemini" else PROVIDERS[ours].key_header
        headers[header] = f"Bearer {key}" if header == "authorization" else str(key)
    target = f"responses:{model}" if kind == "responses" else model
    spec = ModelSpec(f"{ours}:{target}", url, None, headers, _params(vendor, model, config))
    if vendor in ("ollama", "gemini"):
        spec = replace(
            spec, options={"native": "chat" if kind == "chat" or vendor == "gemini" else "generate"}
        )
    is_elsewhere = vendor in _LIKE_OPENAI or config.get("apiKeyEnvar")
    # OpenAI's key must not go to another vendor whose own key is missing.
    return replace(spec, api_key_env=key_env) if is_elsewhere and not key else spec


def _address(
    vendor: str, config: Mapping[str, Any], env: Mapping[str, str]
) -> tuple[str | None, str]:
    """The endpoint, where it is not our table's, and the variable that holds its key."""
    host = config.get("apiHost") or env.get(f"{vendor.upper()}_API_HOST")
    url = config.get("apiBaseUrl") or (host and (host if "://" in host else f"https://{host}"))
    if vendor in _LIKE_OPENAI:
        return url or _LIKE_OPENAI[vendor][0], _LIKE_OPENAI[vendor][1]
    if vendor == "ollama":
        return url or env.get("OLLAMA_BASE_URL") or "http://localhost:11434", "OLLAMA_API_KEY"
    if vendor == "gemini":
        url = url or env.get("GOOGLE_API_BASE_URL") or "https://generativelanguage.googleapis.com"
        return url, "GOOGLE_API_KEY" if env.get("GOOGLE_API_KEY") else "GEMINI_API_KEY"
    if vendor == "bedrock" and config.get("region"):
        regional = f"https://bedrock-runtime.{config['region']}.amazonaws.com"
        return url or env.get(PROVIDERS[vendor].url_env) or regional, PROVIDERS[vendor].key_env
    if vendor == "azure":
        url = url or env.get("AZURE_API_BASE_URL") or env.get("AZURE_OPENAI_API_BASE_URL")
        version = config.get("apiVersion") or "2024-12-01-preview"
        key = "AZURE_API_KEY" if env.get("AZURE_API_KEY") else "AZURE_OPENAI_API_KEY"
        return url and f"{url.rstrip('/')}?api-version={version}", key
    if vendor == "openai" and host and not config.get("apiBaseUrl"):
        url = f"{url}/v1"
    url = url or env.get(f"{vendor.upper()}_API_BASE_URL") or env.get(PROVIDERS[vendor].url_env)
    return url or None, PROVIDERS[vendor].key_env


def _params(vendor: str, model: str, config: Mapping[str, Any]) -> dict[str, Any]:
    """promptfoo's own defaults, and the keys that it passes on. It drops any other."""
    if vendor in ("ollama", "gemini"):
        return _native_params(vendor, config) | (config.get("passthrough") or {})
    own = {key: value for key, value in config.items() if value is not None}
    params = {key: value for key, value in own.items() if key in _PARAMS}
    if vendor not in ("anthropic", "bedrock"):
        params.pop("top_k", None)
    if vendor != "local":
        params = {"temperature": 0, "max_tokens": 1024} | params
    if vendor == "azure":
        params = {"top_p": 1, "presence_penalty": 0, "frequency_penalty": 0} | params
    if _THINKS.search(model) or config.get("isReasoningModel"):
        params = {
            key: value for key, value in params.items() if key not in ("temperature", "max_tokens")
        }
    if "max_output_tokens" in params:
        params.pop("max_tokens", None)
    if "thinking" in params and "temperature" not in own:
        params.pop("temperature", None)
    return params | (config.get("passthrough") or {})


def _native_params(vendor: str, config: Mapping[str, Any]) -> dict[str, Any]:
    if vendor == "ollama":
        options = {key: value for key, value in config.items() if _OLLAMAS_OPTIONS.fullmatch(key)}
        return {"options": options} | {k: config[k] for k in _BESIDE_OLLAMAS_OPTIONS if k in config}
    generation = {key: config[key] for key in _GENERATION if key in config}
    generation |= config.get("generationConfig") or {}
    if schema := config.get("responseSchema"):
        schema = structure_of(schema) if isinstance(schema, str) else schema
        generation |= {"response_schema": schema, "response_mime_type": "application/json"}
    return {"generationConfig": generation} | {
        k: config[k] for k in _BESIDE_GENERATION if k in config
    }
