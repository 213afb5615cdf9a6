"""What the engine reports while it builds, pulls or imports an image."""

import contextlib
import re
import time
from collections.abc import Iterable, Iterator
from typing import Any

from docker.errors import APIError

from slurmbed.base import progress
from slurmbed.base.errors import EngineError
from slurmbed.engine.client import Engine, failure

_Event = dict[str, Any]

_TROUBLE = re.compile(r"^E: |\berror\b", re.IGNORECASE)
_BUILDERS_OWN = re.compile(
    r"Step \d+/\d+ : | ---> |Removing intermediate container "
    r"|(\[\d+/\d+\] )?(STEP \d+/\d+: |COMMIT )|--> |\[Warning\] [Oo]ne or more build.args "
)
_STALE_HINT = (
    "The mirror's package lists are past their date. If it is a snapshot or an offline copy, "
    "set SLURMBED_STALE_MIRROR=1; signatures are still checked."
)


def dropping_leftovers(engine: Engine, events: Iterable[_Event]) -> Iterator[_Event]:
    """Pass a build's events on. If it fails, remove the images of the steps that went well."""
    last, copied = None, False
    for event in events:
        text = event.get("stream", "")
        if step := re.match(r"(?:Step|(?:\[\d+/\d+\] )?STEP) \d+/\d+ ?: (\w+)", text):
            copied = step[1] != "FROM"
        elif made := re.fullmatch(r"(?: -)?--> ([0-9a-f]{11,12})\n", text):
            last = made[1] if copied else None
        if "error" in event and last:
            with contextlib.suppress(APIError):
                engine.api.remove_image(last)
        yield event


def follow(action: str, events: Iterable[_Event], hint: str = "") -> None:
    """Show a line of a long job's output now and then, and raise with its end if it fails."""
    lines: list[str] = []
    shown = time.monotonic()
    for event in events:
        text = event.get("stream") or event.get("status") or ""
        text = text.replace("\x1b[91m", "").replace("\x1b[0m", "")
        lines.extend(line for line in text.splitlines() if line.strip())
        if "error" in event:
            said = [line for line in lines if not _BUILDERS_OWN.match(line)]
            # A script's last word is the cause, and what came before it the evidence.
            cause = said.pop()[3:] if said and said[-1].startswith("E: ") else event["error"]
            reason = "\n".join([cause, *[*filter(_TROUBLE.search, said[:-20])][-10:], *said[-20:]])
            hint = _STALE_HINT if "is expired" in reason else hint
            raise EngineError(failure(action, reason) + (f"\n{hint}" if hint else ""))
        if lines and time.monotonic() - shown > 5 and not _BUILDERS_OWN.match(lines[-1]):
            shown = time.monotonic()
            progress.say(f"  {lines[-1][:100]}")
