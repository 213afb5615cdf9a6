"""The daemons' logs. They lie on the shared volume, so a dead host's can still be read."""

import re
from collections import defaultdict, deque
from pathlib import PurePosixPath

from slurmbed.base.errors import SpecError, unknown
from slurmbed.engine.errors import Unanswered
from slurmbed.live import several, sidecar
from slurmbed.live.containers import Containers
from slurmbed.live.volume import Volume
from slurmbed.slurm_text.messages import Phrase
from slurmbed_images.protocol import NEW_START, Shared, daemon_file

_TROUBLE = re.compile(r"\b(error|fatal|failed)\b", re.IGNORECASE)
# What munged says of each daemon's self-test.
_SELF_TEST = "Info: Unauthorized credential for client UID=0 GID=0"
# A daemon prints and logs each message, after its name or the time.
_LEAD = re.compile(r"^(?:\[\d{4}-[^]]*\] |slurm\w+: )+")


def collect(containers: Containers, engine: int | None = None) -> dict[tuple[str, str], str]:
    """Return every log, or one engine's, by host and daemon: its file, and what else it printed."""
    files: dict[str, bytes] = {}
    for number in containers.fleet.numbers if engine is None else [engine]:
        try:
            files |= sidecar.read_volume(containers, number, Shared.HOSTS)
        except Unanswered:
            if engine is not None or not containers.plan.spread:
                raise
            several.say_missing(containers.fleet, number, "its hosts' logs are missing")
    found: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for name, content in files.items():
        if len((path := PurePosixPath(name)).parts) == 3 and path.suffix in (".out", ".log"):
            found[path.parts[1], path.stem][path.suffix] = content.decode(errors="replace")
    merged = {key: merge(pair.get(".log", ""), pair.get(".out", "")) for key, pair in found.items()}
    texts = {key: text for key, text in merged.items() if text}
    order = {host: index for index, host in enumerate(containers.plan.hosts)}
    return dict(sorted(texts.items(), key=lambda item: (order.get(item[0][0], -1), item[0])))


def merge(log: str, printed: str) -> str:
    """Return a log with the lines that were only printed, such as those from before it opened."""
    logged, places = log.splitlines(), defaultdict[str, deque[int]](deque)
    for at, line in enumerate(logged):
        places[_LEAD.sub("", line)].append(at)
    lines: list[str] = []
    done = 0
    for line in printed.splitlines():
        if same := places.get(_LEAD.sub("", line)):
            end = max(done, same.popleft() + 1)
            lines += logged[done:end]
            done = end
        elif line != NEW_START:
            lines.append(line)
    return "".join(f"{line}\n" for line in (*lines, *logged[done:]))


def is_harmless(line: str) -> bool:
    return bool(Phrase.NO_SAVED_STATE.search(line)) or _SELF_TEST in line


def read(containers: Containers, host: str | None = None, daemon: str | None = None) -> str:
    """Return the chosen logs, each line led by its host and daemon."""
    host = host and containers.plan.resolve(host)
    plans = [plan for plan in containers.plan.hosts.values() if host in (None, plan.name)]
    daemons = sorted({"sshd", *(name for plan in plans for name in plan.daemons)})
    if daemon not in (None, *daemons):
        raise SpecError(unknown("daemon", daemon or "", daemons))
    return "".join(
        f"{its_host} {its_daemon}: {line}\n"
        for (its_host, its_daemon), text in collect(
            containers, containers.plan.engine_of(host) if host else None
        ).items()
        if host in (None, its_host) and daemon in (None, its_daemon)
        for line in text.splitlines()
    )


def excerpt(volume: Volume, host: str, daemon: str, since: str | None = None) -> str:
    """Return the lines of a daemon's latest start that explain a failure, indented.

    With `since`, they are those after the last line that holds that text.
    """
    printed = volume.read(daemon_file(host, daemon, "out")).decode(errors="replace")
    lines = printed.rpartition(f"{NEW_START}\n")[2].splitlines()
    marks = [at + 1 for at, line in enumerate(lines[:-1]) if since and since in line]
    lines = [line for line in lines[max(marks, default=0) :] if not is_harmless(line)]
    chosen = [line for line in lines if _TROUBLE.search(line)] or lines or ["(nothing)"]
    return volume.censor().text("\n".join(f"  {line}" for line in chosen[-20:]))
