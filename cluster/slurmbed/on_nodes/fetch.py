"""Put what a run made or changed on the user's machine, and lose nothing that is there."""

import glob
import itertools
import json
import os
import tarfile
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from slurmbed.base import progress
from slurmbed.base.disk import LOCAL
from slurmbed.base.errors import SlurmbedError
from slurmbed.base.writing import Writer
from slurmbed.on_nodes import archive
from slurmbed.on_nodes.inside import changes
from slurmbed.on_nodes.project import Project


class Fetch:
    """The way back for one run.

    `sent` has the fingerprints of what went in. `globs` has each `--fetch` as given and from the
    root, and `reports` the local path of each report by its path in the cluster.
    """

    def __init__(
        self,
        project: Project,
        sent: Mapping[str, str],
        globs: Mapping[str, str],
        reports: Mapping[str, str],
    ) -> None:
        self._project, self._globs, self._reports = project, globs, list(reports.items())
        self._sent = sent
        self._before = {project.root / name: fingerprint for name, fingerprint in sent.items()}
        self._writer = Writer(LOCAL)

    def request(self) -> str:
        """Return the input for `changes`. The reports come first, then the globs and the cache."""
        reports = (glob.escape(remote) for remote, _ in self._reports)
        globs = [*reports, *self._globs.values(), archive.CACHE]
        return json.dumps({"root": str(self._project.copy), "sent": self._sent, "globs": globs})

    def unpack(self, answer: IO[bytes]) -> None:
        """Take the output of `changes`. A file that cannot be written does not stop the others."""
        unmatched = dict(enumerate(self._globs, len(self._reports)))
        cache = self._project.root / archive.CACHE
        seen, errors = set(), []
        with tarfile.open(fileobj=answer) as tar:
            # Links come last, so that nothing is written through one that the run made.
            for member in sorted(tar, key=tarfile.TarInfo.issym):
                number, slash, remote = member.name.partition("/")
                unmatched.pop(int(number), None)
                is_report = int(number) < len(self._reports)
                if not slash or (local := self._local(int(number), f"/{remote}")) in seen:
                    continue
                seen.add(local)
                try:
                    self._bring(tar, member, local, is_report)
                except OSError as error:
                    # The project may be read-only, and nobody asked for the cache.
                    if not local.is_relative_to(cache):
                        errors.append(f"cannot bring back {local}: {error}")
        for given in unmatched.values():
            progress.say(f"warning: nothing matches --fetch {given!r}")
        if errors:
            raise SlurmbedError("\n".join(errors[:10]))

    def _local(self, number: int, remote: str) -> Path:
        path, copy = PurePosixPath(remote), self._project.copy
        if path.is_relative_to(copy):
            return self._project.root / path.relative_to(copy)
        report, local = self._reports[number]
        return Path(local, path.relative_to(report))

    def _bring(
        self, tar: tarfile.TarFile, member: tarfile.TarInfo, local: Path, is_report: bool
    ) -> None:
        if member.isdir():
            local.mkdir(member.mode | 0o700, parents=True, exist_ok=True)
            return
        before = self._before.get(local)
        # As under plain pytest, a report replaces an old one, also where that was not sent.
        if os.path.lexists(local) and not (is_report and before is None):
            now = _fingerprint(local, follow=not member.issym())
            if now == changes.of_member(tar, member):
                return
            if now != before or (member.issym() and not local.is_symlink()):
                if local.is_relative_to(self._project.root / archive.CACHE):
                    return
                mine, local = local, next(_unused_names(local))
                progress.say(f"warning: your {mine} stays as it is; the run's is {local.name}")
        local.parent.mkdir(parents=True, exist_ok=True)
        if member.issym():
            self._writer.link(str(local), member.linkname)
        elif content := tar.extractfile(member):
            chunks = iter(partial(content.read, 1 << 20), b"")
            self._writer.write(str(local), chunks, member.mode & 0o777)


def _fingerprint(path: Path, follow: bool) -> str:
    """Return that of a local path, or "" for what no run could have been sent."""
    if follow:
        path = Path(os.path.realpath(path))
    return changes.of_file(path) if path.is_symlink() or path.is_file() else ""


def _unused_names(path: Path) -> Iterator[Path]:
    suffixes = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    names = (path.with_name(f"{path.name}.from-cluster{suffix}") for suffix in suffixes)
    return itertools.filterfalse(os.path.lexists, names)
