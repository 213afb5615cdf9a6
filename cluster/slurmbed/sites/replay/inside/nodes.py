"""Have a real slurmd register each node, which gives slurmctld its GRES and their cores."""

import os
import resource
import shutil
from collections.abc import Mapping
from functools import partial
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

from slurmbed.sites.controller.agent.places import MEMORY
from slurmbed.sites.controller.agent.processes import ENV, Failure, LoggedProcess, run, tail, wait
from slurmbed_images.protocol import CONF_DIR, LIGHT, OWN

_NODES = MEMORY / "nodes"
_NAMES = Path(OWN, "names")
_AT_ONCE = 32
_RLIMIT_LOCKS = 10


class InvalidNode(Failure):
    """slurmctld finds that a node, as the site's files describe it, is not what slurm.conf says."""


def register(setup: Mapping[str, Any], timeout: int) -> None:
    """Start and end the slurmd a few at a time. Raise if a node is not idle then, as no report
    would tell."""
    for device in map(Path, setup["devices"]):
        if not device.exists():
            device.parent.mkdir(parents=True, exist_ok=True)
            device.symlink_to(os.devnull)
    _NAMES.mkdir(parents=True, exist_ok=True)
    names = [*setup["nodes"]]
    for first in range(0, len(names), _AT_ONCE):
        slurmds = {
            name: _start(name, setup["node_conf"], **setup["nodes"][name])
            for name in names[first : first + _AT_ONCE]
        }
        wait("the nodes to register", partial(_registered, slurmds), 0.05, timeout)
        shutil.rmtree(_NODES)
    states = _show("StateLong:|,Reason:")
    for name in setup["in_service"]:
        state, _, reason = states.get(name, "idle").partition("|")
        if state != "idle":
            kind = InvalidNode if state == "inval" else Failure
            raise kind(f"the node {name} is {state}: {reason}")


def _start(name: str, shared: str, address: str, line: str, shape: str) -> LoggedProcess:
    folder, number = _NODES / name, int(IPv4Address(address))
    folder.mkdir(parents=True)
    (_NAMES / str(number)).write_text(name)
    own = f"SlurmdSpoolDir={folder}\nSlurmdPidFile={folder}/pid\n{line}\n"
    (folder / "slurm.conf").write_text(shared + own)
    for conf in ("cgroup.conf", "gres.conf"):
        (folder / conf).symlink_to(f"{CONF_DIR}/{conf}")
    # preload/light.h tells a node's processes by this limit.
    limit = (number, resource.RLIM_INFINITY)
    return LoggedProcess(
        ["slurmd", "-D", "-N", name],
        folder / "slurmd.out",
        env={
            **ENV,
            "LD_PRELOAD": LIGHT,
            "SLURM_CONF": f"{folder}/slurm.conf",
            "HWLOC_SYNTHETIC": shape,
            "HWLOC_PLUGINS_PATH": "",
        },
        start_new_session=True,
        preexec_fn=partial(resource.setrlimit, _RLIMIT_LOCKS, limit),
    )


def _registered(slurmds: dict[str, LoggedProcess]) -> bool:
    """End each slurmd that has registered, and take it out. Return whether none is left."""
    versions = _show("Version:", f"--nodes={','.join(slurmds)}")
    for name, slurmd in [*slurmds.items()]:
        if slurmd.ended():
            raise Failure(f"{name}'s slurmd ended with {slurmd.returncode}: {tail(slurmd.log)}")
        # sinfo leaves out a node that is in no partition, which no job can have.
        if versions.get(name, "0")[:1].isdigit():
            slurmds.pop(name).kill_all()
    return not slurmds


def _show(fields: str, *options: str) -> dict[str, str]:
    shown = run("sinfo", "--all", "--Node", "--noheader", f"--Format=NodeList:|,{fields}", *options)
    return dict(line.split("|", 1) for line in shown.splitlines())
