"""What the monitor adds to Backslide."""

from backslide.core.plugins import Command, Plugin

PLUGIN = Plugin(
    commands={
        "monitor": Command(
            "Score production logs, week by week.", "backslide.monitor.commands:monitor"
        ),
        "mark": Command(
            "Mark a production flag as a false positive.", "backslide.monitor.commands:mark"
        ),
        "promote": Command(
            "Turn logged exchanges, or a production failure, into cases.",
            "backslide.monitor.promote:promote",
        ),
    },
    sections={"monitor": "backslide.monitor.settings:SECTION"},
    results="backslide.monitor.reports:RESULTS",
)
