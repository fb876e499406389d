"""Encrypts a stored reply that holds a secret, so that a rerun reads it exactly as it came.

No key is kept anywhere. It is made of the request's hash, which a sealed row does not show, and of
the known secrets that the reply holds. To open a row, one must be able to make its request, and
know those secrets already. The cipher is SHAKE-256's output, XORed with the text.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection

from backslide.core.hashes import digest

_NONCE, _TAG = 16, 8


def sealed_key(key: str) -> str:
    """What a sealed row is filed under."""
    return digest("sealed", key)


def seal(text: str, key: str, secrets: Collection[str]) -> bytes:
    """A nonce, a tag for each secret by which to find it again, a line break, and the text."""
    head = os.urandom(_NONCE // 2).hex() + "".join(_tag(key, value) for value in sorted(secrets))
    return head.encode() + b"\n" + _crypt(text.encode(), key, head, sorted(secrets))


def unseal(sealed: bytes, key: str, known: Collection[str]) -> str | None:
    """None where one of its secrets is no longer known."""
    first_line, _, body = sealed.partition(b"\n")
    head = first_line.decode()
    tags = [head[at : at + _TAG] for at in range(_NONCE, len(head), _TAG)]
    by_tag = {_tag(key, value): value for value in known} if tags else {}
    if not by_tag.keys() >= set(tags):
        return None
    return _crypt(body, key, head, [by_tag[tag] for tag in tags]).decode()


def _tag(key: str, secret: str) -> str:
    return digest("tag", key, secret)[:_TAG]


def _crypt(data: bytes, *key: object) -> bytes:
    stream = hashlib.shake_256(digest(*key).encode()).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))
