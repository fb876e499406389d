"""What goes to a model, what comes back, and what checks make of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from backslide.core.grades import Mode, Severity, Status

Finish = Literal["stop", "length", "filtered", "rejected", "turn_limit", "unknown"]
"""Only a recorded reply can have ended for an unknown reason. A live one is then an error.

`rejected`: the provider found that it is not the JSON that was asked for.
"""
NO_RESULT = '{"error": "this tool gave no result"}'
_MESSAGES_IN_A_REASON = 8
_FAULTS = {"length": "was cut off at the token limit", "filtered": "was stopped by a filter"}


@dataclass(frozen=True, slots=True)
class Tool:
    """A function that the model may call."""

    name: str
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=lambda: {"type": "object"})
    strict: bool | None = None
    cache_control: Mapping[str, str] | None = None


@dataclass(frozen=True, slots=True)
class ToolCall:
    """One call. `arguments` is JSON text as the model wrote it, so it may be broken."""

    name: str
    arguments: str = "{}"
    id: str = ""
    turn: int = 0
    result: str | None = None
    """What was fed back to the model, if anything."""


@dataclass(frozen=True, slots=True)
class Attachment:
    """An image or a PDF: its bytes as base64 `data`, or else a `url` for the endpoint to fetch."""

    media_type: str
    data: str = field(default="", repr=False)
    url: str = ""
    name: str = ""
    detail: str = ""
    """How closely the model is to look, where the wire format can say."""

    @property
    def address(self) -> str:
        return self.url or f"data:{self.media_type};base64,{self.data}"


@dataclass(frozen=True, slots=True)
class Message:
    """One turn of a conversation. `content` is all of its text."""

    role: str
    content: str
    parts: tuple[str | Attachment, ...] = ()
    """Its text and attachments in order, where it is more than one text."""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    """The call that a `tool` message answers."""
    name: str = ""
    phase: str = ""
    """In the Responses format, whether an assistant's text was `commentary` or its answer."""
    cache: tuple[tuple[int, str], ...] = ()
    """Each `cache_control`: how many parts and calls follow the one that it marks, and its JSON."""

    @property
    def sets_rules(self) -> bool:
        return self.role in ("system", "developer")

    @property
    def attachments(self) -> tuple[Attachment, ...]:
        return tuple(part for part in self.parts if isinstance(part, Attachment))

    def with_parts(self, parts: Sequence[str | Attachment], between: str = "\n") -> Message:
        """This message with these texts and attachments in place of its own."""
        texts = [part for part in parts if isinstance(part, str)]
        is_one_text = len(parts) == len(texts) <= 1
        return replace(self, content=between.join(texts), parts=() if is_one_text else tuple(parts))


@dataclass(frozen=True, slots=True)
class Passage:
    """A piece of context. Plain-text context is one passage with no id."""

    text: str
    id: str | None = None

    @property
    def labelled(self) -> str:
        """As the model is shown it."""
        return f"[{self.id}] {self.text}" if self.id else self.text


@dataclass(frozen=True, slots=True)
class CallUsage:
    """What one call to a model used, which is all that its price depends on."""

    model: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    """Those that are billed, reasoning among them."""
    cached_tokens: int = 0
    web_searches: int = 0
    tier: str = ""
    """The service tier, such as `flex`."""
    cost: float | None = None
    """In dollars, where the endpoint states it."""
    format: str = ""
    raw: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The response's own `usage`, in that wire format."""


@dataclass(frozen=True, slots=True)
class Step:
    """One call that an application made to a model, as the tap saw it."""

    model: str
    status: int = 200
    """The provider's HTTP status."""
    stored_at: float | None = None
    """When it was drawn, if it came from the store."""
    messages: tuple[Message, ...] = ()
    """What was sent, with the system prompt first."""
    tools: tuple[Tool, ...] = ()
    params: Mapping[str, Any] = field(default_factory=dict)
    reply: Reply | None = None
    """None where the call failed, or its answer could not be read."""
    error: str = ""
    """Why there is no reply."""
    unknown_model: bool = False
    nudged: bool = False
    """Its white space was varied before it was sent. `messages` has the original."""
    searched: bool = False
    """The model drew on something that the tap did not see, such as a web search."""

    @property
    def cached(self) -> bool:
        return self.stored_at is not None

    @property
    def is_unread(self) -> bool:
        return self.status == 200 and self.reply is None

    @property
    def fault(self) -> str:
        """What went wrong by the application's own doing, in words. An outage is not that."""
        if self.reply:
            return _FAULTS.get(self.reply.finish, "was refused" if self.reply.refusal else "")
        is_refused = 400 <= self.status < 500 and self.status not in (408, 409, 429)
        return f"was refused with status {self.status}" if is_refused else ""


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's answer, without its reasoning.

    After a tool loop, `text` is the last turn's, `interim` holds the earlier turns' text, and
    `tool_calls` every call in order.
    """

    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    finish: Finish = "stop"
    refusal: str | None = None
    """The provider's own refusal or filter signal."""
    interim: tuple[str, ...] = ()
    model: str = ""
    """The exact model string that answered."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    """Tokens of the last turn, without reasoning where the endpoint tells it apart."""
    billed_output_tokens: int | None = None
    cached_input_tokens: int | None = None
    """Of `input_tokens`, those that the endpoint read from its own cache."""
    seconds: float | None = None
    """How long the reply took when it was drawn."""
    cost: float | None = None
    """In dollars, where it is known."""
    usage: tuple[CallUsage, ...] = ()
    """One for each call that this reply took."""
    context: tuple[Passage, ...] = ()
    """What an application says that it retrieved."""
    steps: tuple[Step, ...] = ()
    """An application's own calls to models, in order."""
    opaque: bool = False
    """An application may have called tools that neither it nor its steps show."""
    crash: str = ""
    """Why an application gave no reply, where its steps show what it did wrong."""
    extra: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """JSON values that a plugin's provider gave beside the text, for that plugin's checks."""
    hosted: tuple[ToolCall, ...] = ()
    """The calls that the provider itself made to an MCP server."""

    @property
    def tokens_out(self) -> int | None:
        """The output tokens that are paid for."""
        return (
            self.output_tokens if self.billed_output_tokens is None else self.billed_output_tokens
        )

    @property
    def said(self) -> tuple[str, tuple[tuple[str, str], ...]]:
        """Equal for two replies with the same text and the same calls."""
        return self.text, tuple((call.name, call.arguments) for call in self.tool_calls)

    def arguments_start(self, place: int) -> int:
        """Where the arguments of this call start in the transcript."""
        earlier = replace(self, tool_calls=self.tool_calls[:place]).transcript
        return len(earlier) + bool(earlier) + len(f"-> {self.tool_calls[place].name}(")

    @property
    def transcript(self) -> str:
        """The text, then a line for each call. It is for people to read."""
        calls = (f"-> {call.name}({call.arguments})" for call in self.tool_calls)
        return "\n".join(filter(None, [self.text, *calls]))


@dataclass(frozen=True, slots=True)
class Turn:
    """What the user says next, and the validated checks of the reply to it."""

    query: str
    expect: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Case:
    """One input, with its checks. A CSV row, a docs fixture and a recorded exchange are all cases.

    By the time a check sees a case, `system`, `user` and `tools` are what the model was given.
    """

    id: str
    query: str = ""
    category: str = ""
    messages: tuple[Message, ...] = ()
    context: tuple[Passage, ...] = ()
    variables: Mapping[str, Any] = field(default_factory=dict)
    tools: tuple[Tool, ...] | None = None
    """None takes the tools of the case's file or suite."""
    tool_results: Mapping[str, str] | None = None
    expect: Mapping[str, Any] = field(default_factory=dict)
    """Validated settings by check name: the defaults, the suite's, the file's and its own."""
    asked: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    """The checks that are named for it, where the others are only on by default."""
    draws: int = 1
    file: str = ""
    line: int = 0
    system: str = ""
    user: str = ""
    variables_given: bool = False
    """True where the model was offered every variable, as a `python:` target is."""
    unread: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """Variables that no prompt or check reads, and that only an application's input explains."""
    recorded: Reply | None = None
    timestamp: str | None = None
    prompt_version: str | None = None
    named: bool = True
    """False where the id was derived from the content."""
    attachments: tuple[Attachment, ...] = ()
    """Sent with the user's message."""
    parts: tuple[str | Attachment, ...] = ()
    """The query and those attachments in order, where the case gave them as one message."""
    turns: tuple[Turn, ...] = ()
    """A scripted conversation. `query` is its first turn's."""
    nudge: bool | None = None
    """Whether confirming draws are nudged. None leaves it to the suite."""
    feature: str = ""
    """Its key in `Version.features`, where that is not its file."""
    files: tuple[str, ...] = ()
    """The files whose text or image it holds."""
    reread: Callable[[Case, Any], Case] | None = field(default=None, compare=False, repr=False)
    """Gives the case with those files as another Tree has them."""
    row: int | None = None
    column: int = 0
    """Where a suite is a table: each row is one test, and each column a model with a prompt."""

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    def has_check(self, name: str) -> bool:
        """Whether the case, or any of its turns, sets this check."""
        return name in self.expect or any(name in turn.expect for turn in self.turns)


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing wrong with a reply. Offsets count characters of the original output."""

    message: str
    start: int | None = None
    end: int | None = None
    cause: str = ""
    """A short phrase shared by findings of the same kind, which clusters them."""
    severity: Severity | None = None
    """Set where this finding matters less, or more, than its check usually does."""
    leaked: tuple[str, ...] = field(default=(), repr=False)
    """Values that no report may show."""
    about: tuple[str, ...] = field(default=(), repr=False)
    """For a change between two replies: the words that changed, and the field that holds them."""
    subject: tuple[str, ...] = field(default=(), repr=False)
    """For such a change: findings with an equal subject are the same change in other replies."""
    call: int | None = None
    """The place in the reply's `tool_calls` of the call that it concerns."""

    @property
    def rank(self) -> int:
        return (self.severity or Severity.HIGH).rank

    def shifted(self, by: int) -> Finding:
        if self.start is None or self.end is None:
            return self
        return replace(self, start=self.start + by, end=self.end + by)

    def in_call(self, reply: Reply, place: int) -> Finding:
        """A finding on a call's arguments, with its span moved to the reply's transcript."""
        return replace(self.shifted(reply.arguments_start(place)), call=place)


@dataclass(frozen=True, slots=True)
class CheckResult:
    """What one check made of one reply. A skip or an error gives its reason as `detail`."""

    name: str
    mode: Mode
    status: Status
    severity: Severity
    findings: tuple[Finding, ...] = ()
    detail: str = ""
    score: float | None = None
    """What the check measured, if it measures anything."""
    accepted: bool = field(default=False, repr=False)
    """In `run`: an exception clears this failure."""

    @property
    def reason(self) -> str:
        messages = list(dict.fromkeys(finding.message for finding in self.findings))
        if (more := len(messages) - _MESSAGES_IN_A_REASON) > 1:
            messages[_MESSAGES_IN_A_REASON:] = [f"and {more} more"]
        return self.detail or "; ".join(messages)

    @property
    def cause(self) -> str:
        return self.findings[0].cause if self.findings else ""


@dataclass(slots=True)
class Calls:
    """Calls made to models (retries aside), replies reused, and the tokens paid for."""

    made: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def count_tokens(self, reply: Reply) -> None:
        self.input_tokens += reply.input_tokens or 0
        self.output_tokens += reply.billed_output_tokens or 0

    def add(self, other: Calls) -> None:
        self.made += other.made
        self.cached += other.cached
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
