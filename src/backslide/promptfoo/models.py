"""A config's providers, as models of our table or as applications."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from backslide.checks.settings import as_list
from backslide.core.files import DOCUMENTS
from backslide.core.hashes import digest
from backslide.core.jsontext import map_leaves
from backslide.core.providers import PROVIDERS
from backslide.core.types import Message
from backslide.core.version import ModelSpec
from backslide.promptfoo import nunjucks
from backslide.promptfoo.files import Files, Keys, is_file, unsupported
from backslide.promptfoo.parameters import parameters
from backslide.promptfoo.scripts import code_file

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
_KEY_HEADER = re.compile(r"authorization|.*api-key", re.IGNORECASE)
_HTTP = ("url", "method", "transformResponse", "responseParser", "apiBaseUrl")
NO_EFFECT = ("apiKeyRequired", "maxRetries", "stream", "showThinking", "tokenEstimation")
"""Keys of a provider's `config` that change neither what is asked nor the text of the reply."""


@dataclass(frozen=True)
class ListedProvider:
    id: str
    spec: ModelSpec
    config: Mapping[str, Any] = field(default_factory=dict)
    label: str = ""
    transform: str = ""
    prompts: list[str] | None = None
    """The labels of the only prompts that it meets."""
    remake: Callable[[Mapping[str, Any]], ListedProvider] | None = field(default=None, repr=False)
    """Makes the same provider with another `config`."""

    @property
    def name(self) -> str:
        return self.label or self.id

    @property
    def about(self) -> dict[str, Any]:
        """What the user's code is told of it."""
        return {"id": self.id, "label": self.label or None}

    def with_config(self, more: Mapping[str, Any]) -> ListedProvider:
        """With the settings of a prompt or a test over its own."""
        return self.remake({**self.config, **more}) if more and self.remake else self

    def with_system_prompt(self, messages: tuple[Message, ...]) -> tuple[Message, ...]:
        """Azure's `systemPrompt` replaces the first system message, or else comes first."""
        if self.spec.is_application or not (text := self.config.get("systemPrompt")):
            return messages
        at = next((n for n, message in enumerate(messages) if message.role == "system"), None)
        before, after = ((), messages) if at is None else (messages[:at], messages[at + 1 :])
        return (*before, Message("system", text), *after)


def providers_of(written: Any, files: Files, env: Mapping[str, str]) -> Iterator[ListedProvider]:
    for one in as_list(written):
        own = one if isinstance(one, dict) else {"id": one}
        if "id" not in own and len(own) == 1:
            ((name, rest),) = own.items()
            own = {"label": Keys(rest, name).get("id"), **(rest or {}), "id": name}
        if is_file(name := own.get("id")) and name.lower().endswith(DOCUMENTS):
            more = {key: value for key, value in own.items() if key != "id"}
            for file in files.matching(name):
                for inner in as_list(files.data(file)):
                    yield from providers_of({**Keys(inner), **more} if more else inner, files, env)
        elif isinstance(name, str):
            keys = Keys(own, name)
            own_env = {**env, **{key: str(value) for key, value in keys.part("env").items()}}
            yield _provider(keys, files, own_env, dict(keys.part("config")))
        else:
            raise unsupported("a provider with no id", one, written)


def _provider(keys: Keys, files: Files, env: Mapping[str, str], settings: Any) -> ListedProvider:
    name = nunjucks.fill_environment(keys["id"], env)
    settings = map_leaves(settings, partial(_setting, files, env))
    config = Keys(settings, keys["id"])
    config.ignore(*NO_EFFECT)
    if not (spec := _application(name, config, files) or _model(name, config, env)):
        raise unsupported(f'the provider "{name}"', keys["id"])
    if transform := keys.typed("transform", str) or "":
        # Version it by the transform, so that a change to that alone is still compared.
        code = code_file(transform) if is_file(transform) else None
        spec = replace(spec, version=digest(transform, files.text(code.path) if code else ""))
    label, prompts = str(keys.get("label") or ""), keys.typed("prompts", list)
    keys.ignore("delay")
    keys.refuse_unread()
    remake = partial(_provider, keys, files, env)
    return ListedProvider(str(name), spec, settings, label, transform, prompts, remake)


def _setting(files: Files, env: Mapping[str, str], text: str) -> Any:
    text = nunjucks.fill_environment(text, env)
    return text if code_file(text) else files.value(text)


def _application(name: str, config: Keys, files: Files) -> ModelSpec | None:
    kind = name.partition(":")[0]
    if kind in ("http", "https"):
        kind = "http"
        for key in _HTTP:
            config.typed(key, str)
        for key in ("headers", "queryParams"):
            config.typed(key, dict)
        config.ignore("body")
        config.refuse_unread()
    elif kind not in ("echo", "exec"):
        if not (code := code_file(name.removeprefix("python:"))):
            return None
        files.bytes_of(code.path, name)
        kind = "code"
    options = {"kind": kind, "config": dict(config), "folder": str(files.folder.resolve())}
    return ModelSpec(f"promptfoo:{name}", options=options)


def _model(name: str, config: Keys, env: Mapping[str, str]) -> ModelSpec | None:
    vendor, _, model = name.partition(":")
    vendor = _ALIASES.get(vendor, vendor)
    kind, _, rest = model.partition(":")
    kind, model = (kind, rest) if kind in _KINDS else ("", model)
    named = [model, config.typed("model", str), config.typed("deploymentName", str)]
    model = next(filter(None, named), "")
    is_known = vendor in _LIKE_OPENAI or (vendor in PROVIDERS and not PROVIDERS[vendor].application)
    is_chat = not _NO_CHAT.match(model) and (vendor, kind) != ("openai", "completion")
    if not (is_known and model and is_chat):
        return None
    ours = "openai" if vendor in _LIKE_OPENAI else vendor
    url, key_env = _address(vendor, config, env)
    own_key_env, key = config.typed("apiKeyEnvar", str), config.get("apiKey")
    headers = _headers(vendor, config)
    # A key in a header is the one for this address, and the vendor's must not follow it there.
    if own_key_env or not any(map(_KEY_HEADER.fullmatch, headers)):
        key = key or env.get(own_key_env or key_env)
    if key:
        header = "x-goog-api-key" if vendor == "gemini" else PROVIDERS[ours].key_header
        headers = {header: f"Bearer {key}" if header == "authorization" else str(key)} | headers
    # Nor must OpenAI's key go to another vendor whose own key is missing.
    needs_key = (vendor in _LIKE_OPENAI or own_key_env) and not any(map(_KEY_HEADER.match, headers))
    native = "chat" if kind == "chat" or vendor == "gemini" else "generate"
    spec = ModelSpec(
        f"{ours}:responses:{model}" if kind == "responses" else f"{ours}:{model}",
        url,
        (own_key_env or key_env) if needs_key else None,
        headers,
        parameters(vendor, model, config, env),
        options={"native": native} if vendor in ("ollama", "gemini") else {},
    )
    if vendor == "azure":
        config.typed("systemPrompt", str)
    if code := next(filter(is_file, spec.params.values()), None):
        raise unsupported("a parameter that is code", code)
    config.refuse_unread('Remove it, or put it under "passthrough" to send it as it is.')
    return spec


def _headers(vendor: str, config: Keys) -> dict[str, str]:
    headers = {name.lower(): str(value) for name, value in config.part("headers").items()}
    if vendor == "openai" and (organization := config.typed("organization", str)):
        headers.setdefault("openai-organization", organization)
    if vendor == "anthropic" and (betas := config.typed("beta", list)):
        betas = [*betas, *headers.get("anthropic-beta", "").split()]
        headers["anthropic-beta"] = ",".join(map(str, betas))
    return headers


def _address(vendor: str, config: Keys, env: Mapping[str, str]) -> tuple[str | None, str]:
    """The endpoint, where it is not our table's, and the variable that holds its key."""
    host = config.typed("apiHost", str) or env.get(f"{vendor.upper()}_API_HOST")
    base = config.typed("apiBaseUrl", str)
    url = base or (host and (host if "://" in host else f"https://{host}"))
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
    if vendor == "openai" and host and not base:
        url = f"{url}/v1"
    url = url or env.get(f"{vendor.upper()}_API_BASE_URL") or env.get(PROVIDERS[vendor].url_env)
    return url or None, PROVIDERS[vendor].key_env
