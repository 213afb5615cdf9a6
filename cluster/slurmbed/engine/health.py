"""Tell a wedged engine from a busy one, for whoever has waited on it for long."""

import contextlib
import re
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from slurmbed.engine.errors import Wedged
from slurmbed.engine.private import RUN

T = TypeVar("T")

# All in seconds. A wait looks up after each SLICE. Once it has lasted QUIET, the engine is probed
# at each INTERVAL, and is wedged if no probe has ended for PATIENCE.
SLICE, QUIET, INTERVAL, PATIENCE = 1.0, 5.0, 10.0, 35.0
# A later wait gives a wedged engine this long to show that it is back.
SECOND_CHANCE = 2.0


class Health:
    """One engine's. `probe` makes requests that a working engine answers at once, or raises."""

    def __init__(self, url: str, probe: Callable[[], None]) -> None:
        self._url, self._probe = url, probe
        self._probed = float("-inf")
        self._unanswered_since: float | None = None

    def persist(
        self, attempt: Callable[[], T], timeout: float | None, silent_since: float | None = None
    ) -> T:
        """Repeat an attempt that times out after a slice, and return its result.

        Raises TimeoutError after `timeout`, and `Wedged` as soon as the engine is.
        """
        began = time.monotonic()
        while True:
            try:
                return attempt()
            except TimeoutError as error:
                # With a number it is the kernel's, and final.
                if error.errno:
                    raise
                self._check(silent_since or began)
                if timeout is not None and time.monotonic() - began >= timeout:
                    raise TimeoutError(f"nothing came for {timeout:g} s") from None

    def _check(self, silent_since: float) -> None:
        now = time.monotonic()
        if now - self._probed > PATIENCE:
            # Nobody has waited lately, so nothing is known.
            self._unanswered_since = None
        since = self._unanswered_since
        overdue = since is not None and now - since > PATIENCE
        due = now - silent_since > QUIET and now - self._probed > INTERVAL
        if due or (overdue and self._probed < silent_since):
            self._probed, self._unanswered_since = now, since or now
            threading.Thread(target=self._ask, daemon=True).start()
        if overdue and now - silent_since > SLICE + SECOND_CHANCE:
            raise Wedged(wedged(self._url), remedy(self._url))

    def _ask(self) -> None:
        with contextlib.suppress(OSError):
            self._probe()
            self._unanswered_since = None


def wedged(url: str) -> str:
    return f"the engine at {url} is wedged: it does not answer the simplest requests."


def remedy(url: str) -> str:
    """Say how to restart an engine. Its address must tell which it is, as it cannot be asked."""
    if url.startswith(f"unix://{RUN}/") or re.search(r"/slurmbed(-\d+)?/podman\.sock$", url):
        return "Stop it with `slurmbed engine stop`; the next command starts it again."
    service = "podman" if "podman" in url else "docker"
    if not url.startswith("unix://"):
        return f"Restart it on its machine, with `sudo systemctl restart {service}`."
    if "/.docker/" in url:
        return "Restart it with `docker desktop restart`."
    systemctl = "systemctl --user" if "/run/user/" in url else "sudo systemctl"
    return f"Restart it with `{systemctl} restart {service}`."
