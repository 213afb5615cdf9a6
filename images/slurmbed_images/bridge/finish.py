"""Link the bridge into Slurm's programs if it fits them, and write down what this Slurm can do."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

LIB = Path("/usr/lib/slurmbed")
BIN, BRIDGE = LIB / "bin", LIB / "libslurmbed-core.so"
LINKED = ("srun", "sbatch", "salloc", "scrontab", "scrun", "slurmrestd", "slurmd", "slurmstepd")
# What each ability takes: programs, and plugins that load.
NEEDS = {
    "munge": "auth_munge cred_munge",
    "sackd": "sackd",
    "auth_slurm": "auth_slurm sackd",
    "json": "serializer_json data_parser_v0_0_*",
    "lua": "job_submit_lua",
    "runtime_lua": "runtime_lua",
    "pmix": "mpi_pmix*",
    "accounting": "slurmdbd sacct sacctmgr accounting_storage_mysql",
    "rest": "slurmrestd rest_auth_jwt auth_jwt",
}
ON_PATH, IN_KIT = ("apt-get", "mpicc", "sudo"), ("mariadbd", "dnsmasq", "pip")
_PROBE = "import sys, _slurmbed_lua; _slurmbed_lua.run(sys.stdin.buffer.read(), None)"


def link(library: Path, program: str) -> None:
    """patchelf puts the library first, so its symbols win over those of libslurmfull and libc."""
    subprocess.run([BIN / "patchelf", "--add-needed", library, program], check=True)


def misfit(stepd: str, shared: bool) -> str:
    """Return why the bridge cannot work with this Slurm, if there is a reason."""
    if (note := LIB / "found/no-bridge").exists():
        return note.read_text().strip()
    if not shared:
        return "Slurm was built without its shared library"
    trace = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_WARN": "1", "LD_BIND_NOW": "1"}
    preload = {"LD_PRELOAD": str(BRIDGE)}
    done = subprocess.run([stepd], env=trace | preload, capture_output=True, text=True)
    if not done.stderr:
        done = subprocess.run(
            [BIN / "python3", "-c", _PROBE],
            input=Path(__file__).with_name("lua_probe.lua").read_text(),
            env={"PYTHONPATH": str(LIB / "python")},
            capture_output=True,
            text=True,
        )
    said = re.search(r"\w+Error: .*", done.stderr) or re.search(".+", done.stderr)
    return f"it does not load ({' '.join(said[0].split())})" if said else ""


def main() -> None:
    found = json.loads((LIB / "found/slurm.json").read_text())
    programs = found["programs"]
    lacks: dict[str, str] = {}
    present = "\n".join([*programs, *found["plugins"]])
    for ability, needs in NEEDS.items():
        for name in needs.split():
            if not re.search(rf"(?m)^{name.replace('*', '.*')}$", present):
                lacks.setdefault(ability, f"it has no {name.rstrip('*')} that can be loaded")
    settings = (LIB / "environment").read_text().splitlines()
    path = dict(line.split("=", 1) for line in settings).get("PATH")
    for name in (*ON_PATH, *IN_KIT):
        if not shutil.which(name, path=path if name in ON_PATH else BIN):
            lacks[name] = f"the image has no {name}"

    for name in ("slurmd", "slurmstepd"):
        link(LIB / "libslurmbed-slurmd.so", programs[name])
    if reason := misfit(programs["slurmstepd"], found["shared"]):
        if os.environ.get("NEEDED"):
            sys.exit(f"E: the bridge does not fit Debian's Slurm {found['version']}: {reason}")
        lacks["bridge"] = reason
    else:
        for name in set(LINKED) & set(programs):
            link(BRIDGE, programs[name])
    facts = {key: found[key] for key in ("version", "digest", "plugins")} | {"lacks": lacks}
    (LIB / "build.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    main()
