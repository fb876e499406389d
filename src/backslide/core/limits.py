"""Sizes past which input is refused. Each is well above real use."""

MAX_LINE_CHARS = 16_000_000
"""One record of a JSON Lines file, or one CSV cell."""

MAX_REPLY_BYTES = 8_000_000
"""One HTTP response from a model."""

MAX_NESTING = 100
"""Levels of lists and objects, in JSON and YAML."""

MAX_ALIAS_VALUES = 1_000_000
"""Values that a YAML file's aliases may add once they are expanded."""
