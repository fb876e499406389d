"""Each hosted provider's wire format and address."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs, quote, urlencode

from backslide.core.errors import UsageError
from backslide.core.providers import PROVIDERS, Provider
from backslide.core.version import ModelSpec, model_of, uses_responses
from backslide.targets import sending
from backslide.targets.aws import bedrock_endpoint
from backslide.targets.http import Endpoint, address_of, parsed_url
from backslide.targets.remote import RemoteClient

_OLLAMA_PORT = 11434
_OLLAMA_IGNORES = ("max_completion_tokens", "tool_choice", "options", "num_ctx")


def connect(spec: ModelSpec, root: Path) -> RemoteClient:
    provider = PROVIDERS[spec.provider]
    wire = sending.RESPONSES if uses_responses(spec) else sending.CHAT
    match spec.provider, spec.options.get("native"):
        case "anthropic", _:
            wire = sending.MESSAGES
        case "bedrock", _:
            return RemoteClient(spec, bedrock_endpoint(spec), sending.CONVERSE)
        case "ollama", str(native):
            wire = sending.OLLAMA_CHAT if native == "chat" else sending.OLLAMA_GENERATE
            provider = replace(provider, url_env="")
        case "gemini", str():
            wire, provider = sending.GEMINI, replace(provider, key_header="x-goog-api-key")
        case "azure" | "ollama", _:
            provider = (_azure if spec.provider == "azure" else _ollama)(spec, provider)
            spec = replace(spec, base_url=provider.url)
    return RemoteClient(spec, Endpoint(spec, provider), wire)


def _azure(spec: ModelSpec, azure: Provider) -> Provider:
    """A bare resource gets the `/openai/v1` API or, given an API version, the dated one."""
    if not (address := address_of(spec, azure)):
        raise UsageError(f"{spec.name} needs an address: set {azure.url_env}, or base_url")
    url = parsed_url(address)
    if url.path in ("", "/openai"):
        query = parse_qs(url.query)
        if version := os.environ.get("OPENAI_API_VERSION", "").strip():
            query.setdefault("api-version", [version])
        path = "/openai/v1"
        if "api-version" in query:
            deployment = f"/deployments/{quote(model_of(spec), safe='')}"
            path = "/openai" if uses_responses(spec) else f"/openai{deployment}"
        url = url._replace(path=path, query=urlencode(query, doseq=True))
    azure = replace(azure, url=url.geturl())
    token = "AZURE_OPENAI_AD_TOKEN"
    if spec.api_key_env is None and os.environ.get(token) and not os.environ.get(azure.key_env):
        return replace(azure, key_env=token, key_header="authorization")
    return azure


def _ollama(spec: ModelSpec, ollama: Provider) -> Provider:
    """OLLAMA_HOST may be as little as a host."""
    if ignored := next((name for name in _OLLAMA_IGNORES if name in spec.params), None):
        raise UsageError(f'{spec.name} cannot be sent "{ignored}": Ollama would ignore it')
    address = address_of(spec, ollama)
    url = parsed_url(address if "://" in address else f"http://{address}")
    if "://" not in address and not url.port:
        url = url._replace(netloc=f"{url.netloc}:{_OLLAMA_PORT}")
    return replace(ollama, url=url._replace(path=url.path or "/v1").geturl())
