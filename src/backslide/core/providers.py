"""The one table of providers: what may stand before the colon of a model's name."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from backslide.core.plugins import plugins

DEFAULT_MODEL = "openai:gpt-6-luna"

_SERVICE = "backslide.targets.service:ServiceClient"


@dataclass(frozen=True, slots=True)
class Provider:
    """How a kind of model is named, and where it lives unless the suite says otherwise."""

    form: str
    """Its name as help shows it. Empty for a kind that users do not name."""
    url: str = ""
    url_env: str = ""
    key_env: str = ""
    key_header: str = "authorization"
    headers: Mapping[str, str] = field(default_factory=dict)
    needs_env: str = ""
    """The variable without which it has no address."""
    starter: str = ""
    """A small model for a first suite."""
    connect: str = "backslide.targets.presets:connect"
    """The `module:function` that makes a client of a ModelSpec and the suite's folder."""
    application: bool = False
    options: tuple[str, ...] = ()
    """The keys of `model` that only this provider takes."""


PROVIDERS = {
    "openai": Provider(
        "openai:NAME, openai:responses:NAME",
        "https://api.openai.com/v1",
        "OPENAI_BASE_URL",
        "OPENAI_API_KEY",
        starter=DEFAULT_MODEL,
    ),
    "anthropic": Provider(
        "anthropic:NAME",
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_API_KEY",
        key_header="x-api-key",
        headers={"anthropic-version": "2023-06-01"},
        starter="anthropic:claude-haiku-4-5",
    ),
    "azure": Provider(
        "azure:DEPLOYMENT",
        url_env="AZURE_OPENAI_ENDPOINT",
        key_env="AZURE_OPENAI_API_KEY",
        key_header="api-key",
        needs_env="AZURE_OPENAI_ENDPOINT",
    ),
    "gemini": Provider(
        "gemini:NAME",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        key_env="GEMINI_API_KEY",
        starter="gemini:gemini-flash-latest",
    ),
    "ollama": Provider("ollama:NAME", "http://localhost:11434/v1", "OLLAMA_HOST"),
    "openrouter": Provider(
        "openrouter:OWNER/NAME",
        "https://openrouter.ai/api/v1",
        key_env="OPENROUTER_API_KEY",
    ),
    "groq": Provider("groq:NAME", "https://api.groq.com/openai/v1", key_env="GROQ_API_KEY"),
    "bedrock": Provider(
        "bedrock:ID",
        url_env="AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        key_env="AWS_BEARER_TOKEN_BEDROCK",
        needs_env="AWS_REGION",
    ),
    "local": Provider("local:PATH_OR_REPOSITORY", connect="backslide.targets.local:LocalClient"),
    "python": Provider(
        "python:package.module:function",
        connect="backslide.targets.python:PythonClient",
        application=True,
        options=("python", "tap", "setup", "share"),
    ),
    "command": Provider(
        "command:PROGRAM",
        connect="backslide.targets.command:CommandClient",
        application=True,
        options=("tap", "setup", "share"),
    ),
    "http": Provider(
        "http://ADDRESS", connect=_SERVICE, application=True, options=("body", "output")
    ),
    "https": Provider(
        "https://ADDRESS", connect=_SERVICE, application=True, options=("body", "output")
    ),
}
PROVIDERS |= {
    name: Provider("", connect=connect, application=True)
    for plugin in plugins()
    for name, connect in plugin.providers.items()
}
APPLICATIONS = frozenset(name for name, provider in PROVIDERS.items() if provider.application)
RUN_FROM_FILES = ("python", "command")
"""The applications whose code is in the repository, so that each side has its own."""
OFFERED = tuple(name for name, provider in PROVIDERS.items() if provider.form)
FORMS = ", ".join(PROVIDERS[name].form for name in OFFERED)
