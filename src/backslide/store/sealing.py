"""Encrypts a stored reply that holds a secret, so that a rerun reads it exactly as it came.

No key is kept anywhere. It is made of the request's hash, which a sealed row does not show, and of
the known secrets that the reply holds. To open a row, one must be able to make its request, and
know those secrets already.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection
from typing import Any

from backslide.core.hashes import digest

_NONCE = 12


def sealed_key(key: str) -> str:
    """What a sealed row is filed under."""
    return hashlib.sha256(key.encode()).hexdigest()[:32]


def seal(text: str, key: str, secrets: Collection[str]) -> bytes:
    """A line with a tag by which to find each secret again, then a nonce and the ciphertext."""
    tags, nonce = b" ".join(_tag(key, value) for value in secrets), os.urandom(_NONCE)
    return tags + b"\n" + nonce + bytes(_cipher(key, secrets).encrypt(nonce, text.encode(), tags))


def unseal(sealed: bytes, key: str, known: Collection[str]) -> str | None:
    """None where the row is damaged, or one of its secrets is no longer known."""
    from cryptography.exceptions import InvalidTag

    tags, _, body = sealed.partition(b"\n")
    secrets = [value for value in known if tags and _tag(key, value) in tags.split()]
    try:
        return str(_cipher(key, secrets).decrypt(body[:_NONCE], body[_NONCE:], tags), "utf-8")
    except (InvalidTag, ValueError):
        return None


def _tag(key: str, secret: str) -> bytes:
    return digest("tag", key, secret)[:8].encode()


def _cipher(key: str, secrets: Collection[str]) -> Any:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    return AESGCM(bytes.fromhex(digest("cipher", key, sorted(set(secrets)))))
