"""Ask Slurm for its tables. An answer is whole, or it is an error."""

import json
import re

from slurmbed.actions import trace
from slurmbed.actions.jobs import history
from slurmbed.base.errors import SlurmbedError
from slurmbed.base.text import decode
from slurmbed.feed import snapshots
from slurmbed.feed.diff import Clues
from slurmbed.feed.events import Event
from slurmbed.feed.snapshots import Snapshot
from slurmbed.live.deployment import Deployment

_TABLES = ("job", "node", "partition")
# As root and with --all, neither PrivateData nor a hidden partition filters the answer.
# SLURM_BITSTR_LEN=0 keeps Slurm from cutting a long list of array tasks short.
_SHOW = "SLURM_BITSTR_LEN=0 scontrol --all --json show {} && printf '\\0'"
_POLL = " && ".join([*map(_SHOW.format, _TABLES), "date +%s.%N"])


class Poller:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._first_job = history.first_visible(deployment)

    def snapshot(self) -> Snapshot:
        return parse(self._ask(_POLL), self._first_job)

    def clues(self) -> Clues:
        age = re.search(r"^MinJobAge *= *(\d+)", self._ask("scontrol show config"), re.MULTILINE)
        if not age:
            raise SlurmbedError("slurmctld did not give its MinJobAge")
        ended = history.completed(self._deployment)
        return Clues(int(age[1]), {each.id: each for each in ended})

    def record(self, events: list[Event]) -> None:
        """Add events to the trace."""
        host = self._deployment.resolve("controller")
        lines = "".join(json.dumps(_entry(event, host)) + "\n" for event in events)
        self._deployment.run(self._host(), f"cat >>{trace.PATH}", input=lines.encode())

    def cluster_is_gone(self) -> bool:
        return self._deployment.is_gone()

    def _host(self) -> str:
        """Where users ask from. A controller that is cut off would answer itself, with old news."""
        submit = self._deployment.resolve("submit")
        return submit if submit in self._deployment.running() else self._deployment.live_host()

    def _ask(self, line: str) -> str:
        done = self._deployment.run(self._host(), line, check=False)
        if done.returncode:
            said = re.search(r'"error": *"([^"]+)"', decode(done.stdout))
            reason = said[1] if said else decode(done.stderr).strip().rpartition("\n")[2]
            raise SlurmbedError(f"no answer from slurmctld: {reason}")
        return decode(done.stdout)


def parse(answer: str, first_job: int) -> Snapshot:
    *replies, time = answer.split("\0")
    try:
        tables = {}
        for name, reply in zip(_TABLES, map(json.loads, replies), strict=True):
            # While a backup hands control back, scontrol succeeds with an empty, undated table.
            if reply["errors"] or not reply["last_update"]["number"]:
                reason = reply["errors"][0]["error"] if reply["errors"] else f"no table of {name}s"
                raise SlurmbedError(f"no answer from slurmctld: {reason}")
            tables[f"{name}s"] = reply[f"{name}s"]
        return snapshots.from_json(float(time), tables, first_job)
    except (ValueError, KeyError, TypeError) as error:
        raise SlurmbedError(f"cannot read scontrol's answer: {error!r}") from None


def _entry(event: Event, host: str) -> dict[str, object]:
    return {
        "v": trace.VERSION,
        "time": event.time,
        "kind": "feed",
        "host": host,
        "event": event.kind,
        "id": event.id,
        "inferred": event.inferred,
        "state": event.after and event.after.state,
    }
