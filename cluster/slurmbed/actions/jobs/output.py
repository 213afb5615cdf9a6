"""Read the files that a job's output goes to."""

import functools
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

import hostlist

from slurmbed.actions.faults.ledger import hanging
from slurmbed.base.errors import SlurmbedError
from slurmbed.base.text import decode
from slurmbed.live import files
from slurmbed.live.deployment import Deployment
from slurmbed.live.slurm import patterns
from slurmbed.live.slurm.records import Record
from slurmbed.model.release import Release
from slurmbed_images.protocol import HOMES

# In any other state, the script may not have been launched.
_HAS_RUN = ("COMPLETED", "FAILED", "TIMEOUT", "OUT_OF_MEMORY")

# A host, or None for any, and the paths that the file may have there.
Place = tuple[str | None, tuple[str, ...]]


class Output:
    """The files of one job. It keeps what it has read, until told to forget."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._read: dict[tuple[str | None, str], bytes | str] = {}
        self._places: dict[tuple[int | None, int | None, bool], Place | None] = {}
        self._written: set[Place] = set()
        self._node = functools.cache(self._first_node)

    def forget(self) -> None:
        self._read, self._places = {}, {}

    def read(self, records: Sequence[Record], ahead: Iterable[Record] = (), *, errors: bool) -> str:
        """Return each file once, in the order of the job's parts. One not yet opened is empty.

        A trip that has to be made brings the files of the parts `ahead` along, as far as they fit.
        """
        places: dict[Place, Record] = {}
        for record in records:
            if record.files is None and record.nodes:
                raise SlurmbedError(
                    f"Slurm has forgotten where the output of job {record.id} went (see MinJobAge)"
                )
            if place := self._place(record, errors):
                places.setdefault(place, record)
        contents = []
        for place, record in places.items():
            host, paths = place
            while (host, paths[-1]) not in self._read or (host, paths[0]) not in self._read:
                first = record.key
                later = (part for part in ahead if part.key > first)
                self._fetch(host, [place, *places, *(self._place(part, errors) for part in later)])
            contents.append(self._content(place, record))
        return decode(b"".join(contents))

    def _fetch(self, host: str | None, places: Sequence[Place | None]) -> None:
        paths = (path for place in places if place and place[0] == host for path in place[1])
        new = [path for path in dict.fromkeys(paths) if (host, path) not in self._read]
        found = files.read(self._deployment, host, new, hanging(self._deployment))
        self._read.update(((host, path), content) for path, content in found.items())

    def _content(self, place: Place, record: Record) -> bytes:
        host, paths = place
        for path in paths:
            if isinstance(content := self._read[host, path], bytes):
                self._written.add(place)
                return content
        problem = self._read[host, paths[0]]
        if problem == files.MISSING and record.state not in _HAS_RUN and place not in self._written:
            return b""
        where = f"{paths[0]} on {host}" if host else paths[0]
        raise SlurmbedError(f"cannot read the output of job {record.id}, {where}: {problem!s}")

    def _place(self, record: Record, errors: bool) -> Place | None:
        if (key := (record.task, record.component, errors)) not in self._places:
            self._places[key] = self._locate(record, errors)
        return self._places[key]

    def _locate(self, record: Record, errors: bool) -> Place | None:
        nodes = record.batch_host or record.nodes
        # Only a het job's first component runs the script.
        if record.component or record.files is None or not nodes:
            return None
        if ((errors and record.files.error) or record.files.output) == os.devnull:
            return None
        node, host, release = self._node(nodes)
        if record.batch_host != node:
            record = replace(record, batch_host=node)
        paths = patterns.names(record, release, errors=errors)
        return None if paths[0].startswith(f"{HOMES}/") else host, tuple(paths)

    def _first_node(self, nodes: str) -> tuple[str, str, Release]:
        node = hostlist.expand_hostlist(nodes)[0]
        if node not in self._deployment.plan.nodes:
            self._deployment.containers.refresh()
        plan = self._deployment.plan
        host = plan.resolve(node)
        return node, host, plan.hosts[host].build.release
