"""Read a copy of slurmctld's StateSaveLocation."""

import struct
from dataclasses import dataclass
from pathlib import Path

from slurmbed.model.release import Release
from slurmbed.model.site.notes import UnusableSite

_FIX = "Copy the whole of StateSaveLocation with `cp -a`, as a user who can read it."
# Those of Slurm's own files. Sites keep their JWT key in the folder too, and that is never opened.
_SUFFIXES = ("", ".old", ".messages")
_MARK = b"PROTOCOL_VERSION\0"
# The mark with its length, the protocol's version, and the time.
_HEADER = struct.Struct(f">I{len(_MARK)}sHq")


@dataclass(frozen=True)
class StateFolder:
    """To read its state, slurmctld needs a batch job's folder but not the script and environment
    in it. So only the names of those folders are taken."""

    path: Path
    files: tuple[Path, ...]
    job_folders: tuple[str, ...]
    saved: int

    def refusal(self, message: str, fix: str = _FIX) -> UnusableSite:
        return UnusableSite.at(str(self.path), None, message, fix)


def read(path: Path, cluster: str, release: Release) -> StateFolder:
    """Return the folder, or raise unless this release wrote it for this cluster."""
    nothing = StateFolder(path, (), (), 0)
    try:
        own = (file for file in sorted(path.iterdir()) if file.suffix in _SUFFIXES)
        starts = {file: _start(file) for file in own if file.is_file()}
        hashes = [folder for folder in path.glob("hash.*") if folder.is_dir()]
        jobs = [f"{folder.name}/{job.name}" for folder in hashes for job in folder.iterdir()]
    except OSError as error:
        why = f"it cannot be read: {error.strerror}"
        raise UnusableSite.at(error.filename, None, why, _FIX) from None
    for name in ("job_state", "node_state"):
        if len(starts.get(path / name, b"")) < _HEADER.size:
            raise nothing.refusal(f"this is no state folder: {name} is missing or empty")
    _, mark, protocol, saved = _HEADER.unpack_from(starts[path / "job_state"])
    if mark != _MARK:
        raise nothing.refusal("job_state is not a file of slurmctld's")
    if (wrote := Release.of_protocol(protocol)) != release:
        fix = f"Name the release that runs today first, as in --upgrade {wrote}:NEW."
        raise nothing.refusal(f"Slurm {wrote} saved this state, not {release}", fix)
    named = starts.get(path / "clustername", b"").partition(b"|")[0].decode(errors="replace")
    if named and named != cluster:
        raise nothing.refusal(f"this is the state of the cluster {named}, not {cluster}")
    return StateFolder(path, tuple(starts), tuple(jobs), saved)


def _start(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(512)
