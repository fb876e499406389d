"""`backslide mark`."""

from pathlib import Path

from backslide.core.errors import UsageError
from backslide.monitor.flags import advice_on_marks, find_flag, newest_flags, set_mark
from backslide.monitor.terminal import show_flags
from backslide.reports.terminal.screen import Screen
from backslide.store.database import Store
from backslide.suite.load import load_settings

_LISTED = 50


def mark(*flags: str, undo: bool = False, suite: Path | None = None) -> int:
    """Mark a production flag as a false positive.

    It no longer counts as a regression. With no flag named, this lists the newest.

    Example: `backslide mark 3f9a1c07be42`

    Parameters
    ----------
    flags
        Flags as `backslide monitor` shows them, or the ids of flagged exchanges.
    undo
        Take the mark off again.
    suite
        The suite file, beside which the store is. Default: backslide.yaml in this folder or above.
    """
    if undo and not flags:
        raise UsageError("--undo needs the flag whose mark is to go")
    loaded, screen = load_settings(suite), Screen()
    with Store(loaded.root) as store:
        if not flags:
            show_flags(screen, newest := newest_flags(store)[:_LISTED])
            if not newest:
                screen.line("There are no flags. `backslide monitor LOG` makes them.")
            return 0
        for flag in [find_flag(store, name) for name in flags]:
            set_mark(store, flag, not undo)
            state = "counts as a regression" if undo else "is marked as a false positive"
            screen.line(f"{flag.flag} ({flag.id}) {state}.")
        if advice := advice_on_marks(store, loaded):
            screen.line(("note: ", "cyan"), advice)
    return 0
