"""What the tap is to do with the steps of one run of an application."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from backslide.core.types import Tool, ToolCall

if TYPE_CHECKING:
    from backslide.targets.tap.stubs import Hidden


@dataclass(slots=True)
class Rules:
    case: str = ""
    draw: int = 0
    turn: int = 0
    anew: bool = False
    """Steps that earlier commands stored are not reused."""
    again: bool = False
    """The application runs though it has already run for this draw."""
    timed: bool = False
    """A stored step takes as long as it did, since the reply's time is checked."""
    nudge: Callable[[str], str] | None = None
    forbids: Callable[[ToolCall], bool] | None = None
    tool_results: Mapping[str, str] = field(default_factory=dict)
    misspelling: Callable[[ToolCall, Mapping[str, Tool]], str | None] = lambda call, tools: None
    """Given a call and the tools offered so far, names a slip that would let it through."""
    max_turns: int = 1
    hidden: list[Hidden] = field(default_factory=list)
    """The stubbed calls of this conversation so far."""
