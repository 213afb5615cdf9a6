"""Progress lines, which go to standard error."""

import sys

_verbose = False


def show_phases() -> None:
    """Report quick phases too, as the command line does."""
    global _verbose
    _verbose = True


def phase(text: str) -> None:
    """Report a step that is over in moments."""
    if _verbose:
        say(text)


def say(text: str) -> None:
    """Report something that every user should see, such as the reason for a long wait."""
    print(f"slurmbed: {text}", file=sys.stderr, flush=True)
