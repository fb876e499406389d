"""Tells a credential by its shape, or by the name that it is given."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import unquote

_SHAPES = (
    r"sk-[\w-]{16,}+",  # OpenAI, Anthropic, OpenRouter and the many that copy them
    r"(?:[sr]k_(?:live|test)|whsec)_\w{16,}+",  # Stripe
    r"(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Z0-9])",  # AWS
    r"(?:gh[pousr]|github_pat)_\w{20,}+",
    r"glpat-[\w-]{20,}+",
    r"(?:AIza|ya29\.|GOCSPX-)[\w-]{28,}+",  # Google
    r"(?:xox[abeprs]|xapp)-[\w-]{16,}+",  # Slack
    r"(?:hf_|gsk_|npm_|r8_|xai-|pplx-|shp(?:at|ss)_|dop_v1_)[A-Za-z0-9]{30,}+",
    r"pypi-AgE[\w-]{40,}+",
    r"SG\.[\w-]{16,64}+\.[\w-]{16,}+",  # SendGrid
    r"(?<![_-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{16,}+",  # a signed JSON Web Token
)
_KEY = rf"(?a)(?<![A-Za-z0-9])(?:{'|'.join(_SHAPES)})"
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:\s++[A-Za-z-]++: [^\n]{0,80}+)*+(?:\s*+[A-Za-z0-9+/=]{16,}+)++"
    r"(?:[\sA-Za-z0-9+/=]{0,40}+-----END [A-Z ]{0,30}-----)?"
)
_WORDS = r"[a-z_]+(?:[-_][a-z]{1,15}){2,}|sk(?:-[a-z]{1,15})+"
"""A slug or a placeholder, such as `sk-learn-for-beginners` or `sk-your-api-key-goes-here`."""
_SHORTEST = 19
_WORDS_AS_X = b"".join(b" " if bytes([byte]).isspace() else b"x" for byte in range(256))
SHORTEST_KEY = 8
"""A shorter one is a stand-in, such as `ollama`, and masking it would only garble text."""
SHORTEST_PASSWORD, _SHORTEST_WORD = 6, 12

_PRIVATE_NAME = re.compile("(?i)auth|key|token|secret|cookie|pass|signature|^(?:code|sig)$")
_CREDENTIAL_NAME = re.compile(
    r"(?i)(?<![a-z])(?:keys?|pass|pwd|auth|cookie|credentials?)(?![a-z])"
    r"|passw|passphrase|secret|api.?key|token(?![a-z])"
)
_SETTING_NAME = re.compile(r"(?i)[_-](?:id|name|file|mode|type|model|env|header|user|policy)$")
_PLAIN_LABEL = re.compile(r"(?i)passw|secret|api.?key|(?:access|auth|refresh).?token")
"""In JSON or prose, a mere `key` or `page_token` is seldom a credential."""
_STAND_IN = re.compile(
    r"(?i)^(?:[$<{%*]|[.~]?/[\w.-]+(?:/[\w. -]+)*/?$|https?://)|your|xxxx|placeholder|redacted"
    r"|^(?:pass(?:word)?|secret|postgres|changeme|example|(?:dis|en)abled|required)$"
)
"""A path, a reference or a placeholder, where a credential belongs."""
_IN_A_URL = re.compile(
    r"://[^\s:/@\"]*+:([^\s/\"]{1,200})@"
    r"|[?&](?:code|sig|signature|key|token)=([^\s&#\"')]{16,}+)"
)
_LABEL_HINTS = ("key", "token", "secret", "pass", "pwd", "auth", "cookie", "credential")
_LABELLED = re.compile(
    r"(?<![\w-])(?=(?P<flag>--)?+)(?P<name>[\w-]++)"
    r"(?=\\?[\"']?(?P<sign> ?[=:] ?|(?(flag) |(?!)))\\?[\"']?"
    r"(?P<value>(?:[^\s\"'`\\,;&()\[\]]|&(?!\w+=)){6,300}+)(?![(\[]))"
)
"""`NAME=value`, `"name": "value"` or `--name value`, where the value is no call or look-up."""


def may_hold_key(text: str) -> bool:
    """A quick test for any word long enough to be a key. Unescaping only shortens words."""
    words = text.encode(errors="replace").translate(_WORDS_AS_X)
    return b"x" * _SHORTEST in words or "PRIVATE KEY" in text


def key_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where the text holds something with the shape of a credential."""
    if "PRIVATE KEY" in text:
        yield from (match.span() for match in re.finditer(_PRIVATE_KEY, text))
    if may_hold_key(text):
        for match in re.finditer(_KEY, text):
            if len(match[0]) > 80 or not re.fullmatch(_WORDS, match[0]):
                yield match.span()


def is_private(name: str) -> bool:
    """Whether a header or a URL's parameter of this name holds a credential."""
    return bool(_PRIVATE_NAME.search(name))


def is_credential(name: str, value: str) -> bool:
    """Whether a variable or a flag holds a credential, and not a setting or a stand-in."""
    if not _CREDENTIAL_NAME.search(name) or _SETTING_NAME.search(name) or _STAND_IN.search(value):
        return False
    if re.search("(?i)pass|pwd", name):
        return len(value) >= SHORTEST_PASSWORD
    return len(value) >= (SHORTEST_KEY if _mixes_digits(value) else _SHORTEST_WORD)


def labelled_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where the text gives a credential away by its label: `API_KEY=`, `--token`, `user:...@`."""
    if "://" in text:
        spans = (match.span(match.lastindex or 0) for match in _IN_A_URL.finditer(text))
        yield from (span for span in spans if not _STAND_IN.search(text[slice(*span)]))
    if not any(map(text.lower().__contains__, _LABEL_HINTS)):
        return
    for match in _LABELLED.finditer(text):
        name, value = match["name"], match["value"]
        is_assignment = name.isupper() and match["sign"] == "=" and "." not in value
        is_random = _mixes_digits(value) or (name.startswith("--") and len(value) >= _SHORTEST_WORD)
        plain_label = name.isupper() or name.startswith("--") or _PLAIN_LABEL.search(name)
        if plain_label and (is_assignment or is_random) and is_credential(name, value):
            yield match.span("value")


def labelled_values(text: str) -> set[str]:
    """The credentials in a command or a URL, which an error may quote without their labels."""
    values = (text[start:end] for start, end in labelled_spans(text))
    return {form for v in values for form in (v, unquote(v)) if len(form) >= SHORTEST_PASSWORD}


def _mixes_digits(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))
