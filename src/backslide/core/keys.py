"""API keys and other credentials that can be told by their shape alone."""

from __future__ import annotations

import re
from collections.abc import Iterator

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
SHORTEST_KEY = 8
"""A shorter one is a stand-in, such as `ollama`, and masking it would only garble text."""


def may_hold_key(text: str) -> bool:
    """A quick test. Escapes only lengthen words, so False holds with them undone too."""
    long = len(text) >= _SHORTEST
    return long and (max(map(len, text.split()), default=0) >= _SHORTEST or "PRIVATE KEY" in text)


def key_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where the text holds something with the shape of a credential."""
    if "PRIVATE KEY" in text:
        yield from (match.span() for match in re.finditer(_PRIVATE_KEY, text))
    if may_hold_key(text):
        for match in re.finditer(_KEY, text):
            if len(match[0]) > 80 or not re.fullmatch(_WORDS, match[0]):
                yield match.span()


def is_private(name: str) -> bool:
    """Whether a header, a parameter or a variable of this name holds a credential."""
    return bool(re.search("auth|key|token|secret|cookie|password|signature", name, re.IGNORECASE))
