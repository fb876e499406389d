"""What `generate` adds to Backslide."""

from backslide.core.plugins import Command, Plugin

_COMMAND = Command(
    "Write proven cases for the instructions that no test guards.",
    "backslide.generating.command:generate",
)
PLUGIN = Plugin(commands={"generate": _COMMAND})
