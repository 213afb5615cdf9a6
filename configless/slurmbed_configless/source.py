"""Run on a host: which copy of a file would Slurm use here, now? Prints `SOURCE DIGEST`."""

import os
import sys

from slurmbed_configless import envelope, observed

_LOCAL, _SACKD = "/etc/slurm", "/run/slurm/conf"


def choose(spool: str) -> tuple[str, dict[str, str]]:
    """Return the source that Slurm prefers on this host, and the paths of its files by name."""
    # slurmd is given --conf-server, which wins over a local file. Commands have no such option.
    if "slurmd" in os.environ["SLURMBED_DAEMONS"].split() and "SLURMBED_CONF_SERVER" in os.environ:
        return "slurmd", _listing(f"{spool}/conf-cache")
    for source, folder in (("local", _LOCAL), ("sackd", _SACKD)):
        if os.path.exists(f"{folder}/slurm.conf"):
            return source, _listing(folder)
    return "env" if "SLURM_CONF_SERVER" in os.environ else "dns", _fetch()


def read(name: str, paths: dict[str, str]) -> bytes | None:
    """Return a file that lies among `paths` or in their envelope."""
    found = envelope.find(paths[envelope.NAME]) if envelope.NAME in paths else None
    if found and name in found.digests:
        return found.read(name)
    # The bridge looks for runtime.lua nowhere else.
    if name == "runtime.lua" and not (found and observed.KEY in found.settings):
        return None
    # Slurm names its other scripts by path.
    path = name if name.startswith("/") else paths.get(name)
    if path is None or not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return observed.remove(file.read()) if name == "runtime.lua" else file.read()


def _listing(folder: str) -> dict[str, str]:
    paths = (f"{parent}/{name}" for parent, _, names in os.walk(folder) for name in names)
    return {os.path.relpath(path, folder): path for path in paths}


def _fetch() -> dict[str, str]:
    """Fetch as any command does. On failure Slurm says why, and ends the process."""
    import ctypes

    ctypes.CDLL("/usr/lib/slurmbed/libslurm.so", ctypes.RTLD_GLOBAL).slurm_init(None)
    paths = (f"/proc/self/fd/{number}" for number in os.listdir("/proc/self/fd"))
    links = {os.readlink(path): path for path in paths if os.path.exists(path)}
    return {
        link.removeprefix("/memfd:").removesuffix(" (deleted)"): path
        for link, path in links.items()
        if link.startswith("/memfd:")
    }


if __name__ == "__main__":
    source, paths = choose(sys.argv[2])
    try:
        content = read(sys.argv[1], paths)
    except envelope.EnvelopeError as error:
        sys.exit(str(error))
    print(source, "-" if content is None else envelope.digest(content))
