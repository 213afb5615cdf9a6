"""Find the image's Slurm, and make it reachable where hosts look for it. Slurm's files stay put.

settle.py --search only says, by its exit status, whether there is a Slurm.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

LIB, CONF = Path("/usr/lib/slurmbed"), Path("/etc/slurm")
# What the next layer needs of this Slurm, in a place that it can name.
FOUND = LIB / "found"
OLDEST = (22, 5)
MUNGE, SLURM = 990, 64030

DAEMONS = ("slurmctld", "slurmd", "slurmstepd", "slurmdbd", "slurmrestd", "sackd")
COMMANDS = """sacct sacctmgr salloc sattach sbatch sbcast scancel scontrol scrontab scrun sdiag
sinfo sprio squeue sreport srun sshare sstat strigger"""
NEEDED = "slurmd slurmstepd salloc sbatch scancel scontrol sinfo squeue srun strigger"
SLURMS_FILES = """slurm.conf slurmdbd.conf cgroup.conf gres.conf plugstack.conf topology.conf
topology.yaml acct_gather.conf job_container.conf mpi.conf oci.conf helpers.conf burst_buffer.conf
job_submit.lua cli_filter.lua burst_buffer.lua scrun.lua runtime.lua slurmbed.envelope"""


def fail(reason: str) -> NoReturn:
    sys.exit(f"E: {reason}")


def controllers() -> Iterator[Path]:
    for parent, folders, names in os.walk("/"):
        if parent == "/":
            folders[:] = set(folders) - {"proc", "sys", "dev"}
        # A tree of sources has one too, in a folder of its own name.
        if "slurmctld" in names and os.path.basename(parent) in ("sbin", "bin"):
            # Debian's is a link to a program of another name.
            real = Path(parent, "slurmctld").resolve()
            if real.is_file() and real.read_bytes().startswith(b"\x7fELF"):
                yield min(real.with_name("slurmctld"), real, key=lambda path: not path.exists())


def is_release(controller: Path, release: str) -> bool:
    try:
        done = subprocess.run([controller, "-V"], capture_output=True, env={})
    except OSError:
        return False
    return f" {release}.".encode() in done.stdout


def choose() -> Path:
    """Return the slurmctld of the user's packages, else of the release asked for, else on PATH."""
    found = sorted(set(controllers()))
    if (brought := LIB / "slurm/packages").exists():
        found = [path for path in found if path.stat().st_ctime >= brought.stat().st_ctime] or found
    if len(found) > 1 and (asked := LIB / "slurm/release").exists():
        found = [path for path in found if is_release(path, asked.read_text())] or found
    for name in ("slurmctld", "srun"):
        if len(found) > 1 and (first := shutil.which(name)):
            prefix = Path(first).resolve().parents[1]
            found = [path for path in found if path.parents[1] == prefix] or found
    if len(found) > 1:
        listed = " and ".join(map(str, found))
        fail(f"the image has {listed}: give the release of one as slurm=, or put it on PATH")
    return found[0] if found else fail("these packages hold no slurmctld; add the one that has it")


def libraries(program: Path, of: Path | None = None) -> dict[str, str]:
    """Return where the loader finds each library of a file. One that it misses has no place."""
    loader = subprocess.check_output([LIB / "bin/patchelf", "--print-interpreter", program])
    listed = subprocess.run(
        [loader.strip(), of or program],
        env={"LD_TRACE_LOADED_OBJECTS": "1"},
        capture_output=True,
        text=True,
    )
    return dict(re.findall(r"(\S+) => (/\S+)?", listed.stdout))


def version_of(controller: Path) -> str:
    try:
        done = subprocess.run([controller, "-V"], capture_output=True, text=True, env={})
    except OSError as error:
        fail(f"{controller} does not run here ({error.strerror}): is it for another architecture?")
    if not (match := re.fullmatch(r"\S+ ((\d\d)\.(\d\d)\S*)", done.stdout.strip())):
        fail(f"{controller} -V does not work in this image: {done.stderr.strip()}")
    if (int(match[2]), int(match[3])) < OLDEST:
        fail(f"this is Slurm {match[1]}, and slurmbed runs {OLDEST[0]}.{OLDEST[1]:02} or later")
    return match[1]


def link(place: Path, target: Path) -> None:
    if place.resolve() != target.resolve():
        place.parent.mkdir(parents=True, exist_ok=True)
        if place.is_dir() and not place.is_symlink():
            shutil.rmtree(place)
        place.unlink(missing_ok=True)
        place.symlink_to(target)


def link_programs(controller: Path) -> dict[str, str]:
    programs = {}
    for name in (*DAEMONS, *COMMANDS.split()):
        places = [controller.with_name(name), controller.parents[1] / "bin" / name]
        if path := next(filter(Path.exists, places), None):
            programs[name] = str(path.resolve())
            link(Path("/usr/sbin" if name in DAEMONS else "/usr/bin", name), path)
        elif name in NEEDED.split():
            fail(f"the Slurm of {controller} has no {name}; add the package that has it")
    return programs


def check_loads(program: Path) -> None:
    """Commands have the image's variables, which may say where their libraries are."""
    if program.read_bytes().startswith(b"\x7fELF"):
        listing = {**os.environ, "LD_TRACE_LOADED_OBJECTS": "1"}
        listed = subprocess.run([program], env=listing, capture_output=True, text=True).stdout
        if missing := re.findall(r"(\S+) => not found", listed):
            fail(f"{program} does not work in this image, which lacks {', '.join(missing)}")


def compiled_paths(file: Path, pattern: bytes) -> list[Path]:
    found = re.findall(rb"(?<=\0)(/[^\0%:\s]*" + pattern + rb")(?=[\0:])", file.read_bytes())
    return [Path(os.fsdecode(path)) for path in dict.fromkeys(found)]


def redirect_configuration(folder: Path) -> None:
    """Empty /etc/slurm, and make Slurm's own folder lead to it."""
    if CONF.is_symlink():
        CONF.unlink()
    shutil.rmtree(CONF, ignore_errors=True)
    CONF.mkdir()
    if folder.resolve() == CONF.parent:
        for name in SLURMS_FILES.split():
            link(folder / name, CONF / name)
    elif folder.resolve() != CONF:
        # Other programs may keep their settings in the same folder.
        others = [path for path in folder.glob("*") if path.name not in SLURMS_FILES.split()]
        for path in others if "slurm" not in str(folder) else ():
            (LIB / "etc").mkdir(exist_ok=True)
            link(CONF / path.name, Path(shutil.move(path, LIB / "etc")))
        link(folder, CONF)


def make_folders() -> None:
    owners = {"/run/sshd": 0, "/etc/slurmbed": 0, "/var/spool/slurmd": 0}
    owners |= dict.fromkeys(("/run/munge", "/etc/munge", "/var/lib/munge", "/var/log/munge"), MUNGE)
    owners |= dict.fromkeys(("/run/slurm", "/run/slurmctld", "/var/log/slurm"), SLURM)
    for name, uid in owners.items():
        if (folder := Path(name)).is_symlink():
            folder.unlink()
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        os.chown(folder, uid, uid)
    # Keys are made for each cluster. munged wants its key to be its own, so an empty one stays.
    (key := Path("/etc/munge/munge.key")).touch(0o600)
    os.chown(key, MUNGE, MUNGE)


def main() -> None:
    version = version_of(controller := choose())
    if controller.resolve().is_relative_to("/home"):
        fail(f"{controller} would be hidden, as a cluster has its own /home: install it elsewhere")
    programs = link_programs(controller)
    for name in NEEDED.split():
        check_loads(Path(programs[name]))
    needed = libraries(controller).items()
    shared = next((path for name, path in needed if name.startswith("libslurmfull")), None)
    core = Path(shared or controller).resolve()
    folders = compiled_paths(core, rb"/slurm[\w-]*")
    plugins = next((path for path in folders if (path / "select_cons_tres.so").exists()), None)
    if plugins is None:
        fail(f"the plugins of {controller} are not where it was built to look for them")
    loadable = {
        path.stem: needs
        for path in plugins.glob("*.so")
        if all((needs := libraries(controller, path)).values())
    }

    make_folders()
    for file in compiled_paths(core, rb"/slurm\.conf"):
        if not file.is_relative_to("/run"):
            redirect_configuration(file.parent)
    for name, path in loadable.get("auth_munge", {}).items():
        for socket in compiled_paths(Path(path), rb"/munge\.socket\.2") if "munge" in name else ():
            link(socket.parent, Path("/run/munge"))

    shutil.rmtree(FOUND, ignore_errors=True)
    FOUND.mkdir()
    link(LIB / "plugins", plugins)
    link(LIB / "libslurm.so", max(plugins.parent.glob("libslurm.so.*"), default=core))
    if (headers := controller.parents[1] / "include/slurm").is_dir():
        shutil.copytree(headers, FOUND / "include/slurm")
    for name, path in loadable.get("job_submit_lua", {}).items():
        if name.startswith("liblua"):
            shutil.copy(path, FOUND / "liblua.so")
    digest = hashlib.sha256()
    for file in (core, *map(Path, programs.values()), *sorted(plugins.glob("*.so"))):
        digest.update(file.read_bytes())
    found = {"version": version, "digest": digest.hexdigest()[:12], "shared": bool(shared)}
    found |= {"programs": programs, "plugins": sorted(loadable)}
    (FOUND / "slurm.json").write_text(json.dumps(found))


if __name__ == "__main__":
    if sys.argv[1:] == ["--search"]:
        sys.exit(not any(controllers()))
    main()
