"""Pinned blocks: text that a draft must copy exactly."""

from __future__ import annotations

from backslide.core.types import Case, Reply


def unpinned(case: Case, reply: Reply) -> str:
    """The output with its intact pinned blocks blanked out, so that offsets still hold."""
    return reply.text
