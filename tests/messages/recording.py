"""Record what each built-in release says to the cases in cases.toml.

In tests/, `python -m messages.recording [RELEASE [CASE...]]` rewrites the files under recorded/.
"""

import json
import sys
import tomllib
from pathlib import Path

from messages import inside
from slurmbed.model.spec.model import Spec
from slurmbed.sites.controller.agent import daemons
from slurmbed.sites.controller.container import lone_controller

HERE = Path(__file__).parent
RELEASES = ("22.05", "24.11", "26.05")
CASES = tomllib.loads((HERE / "cases.toml").read_text())
USUAL = ("sound", "sound-node", "sound-database")
SOUND = """\
ClusterName=c
SlurmctldHost=localhost
SlurmUser=slurm
StateSaveLocation=/etc/slurm/state
SlurmctldPidFile=/etc/slurm/state/controller.pid
SlurmdPidFile=/etc/slurm/state/node.pid
SlurmdSpoolDir=/etc/slurm/spool
SlurmctldLogFile=/etc/slurm/controller.log
SelectType=select/cons_tres
ProctrackType=proctrack/linuxproc
NodeName=n1 NodeAddr=127.0.0.1
PartitionName=p Nodes=n1 Default=YES
"""
SLURMDBD = b"""\
DbdHost=localhost
SlurmUser=slurm
PidFile=/run/mysqld/slurmdbd.pid
StorageType=accounting_storage/mysql
"""
DATABASE = "AccountingStorageType=accounting_storage/slurmdbd\n"


def files_of(case):
    """Return a case's site. Its own lines come first, and replace sound ones of the same key."""
    own = case.get("conf", "").splitlines()
    keys = {line.partition("=")[0] for line in own} | {case.get("without")}
    sound = SOUND + (DATABASE if case.get("database") else "")
    rest = [line for line in sound.splitlines() if line.partition("=")[0] not in keys]
    return {"slurm.conf": "\n".join([*own, *rest, ""]), **case.get("files", {})}


def record(release, names=tuple(CASES)):
    """Return for each case whether slurmctld starts, the daemons' complaints, and what `run`
    printed. The complaints that a sound site gets too are kept only for that."""
    cases = {name: {**CASES[name], "files": files_of(CASES[name])} for name in (*USUAL, *names)}
    cgroups = "CgroupPlugin=cgroup/v1" if release == "22.05" else "CgroupPlugin=disabled"
    for case in cases.values():
        case["files"].setdefault("cgroup.conf", cgroups + "\n")
    with lone_controller(Spec(slurm=release, features=("accounting",)), None, inside) as controller:
        controller.write({"slurmdbd.conf": SLURMDBD})
        controller.call(daemons.start_database)
        results = controller.call(inside.run_cases, cases)
    usual = {line for name in USUAL for line in results[name]["log"]}
    for name in results.keys() - USUAL:
        results[name]["log"] = [line for line in results[name]["log"] if line not in usual]
    return results


def recorded(release):
    return json.loads((HERE / "recorded" / f"{release}.json").read_text())


if __name__ == "__main__":
    for release in sys.argv[1:2] or RELEASES:
        some = sys.argv[2:]
        results = recorded(release) | record(release, some) if some else record(release)
        text = json.dumps({name: results[name] for name in CASES}, indent=1)
        (HERE / "recorded" / f"{release}.json").write_text(text + "\n")
