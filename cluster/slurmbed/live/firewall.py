"""Notice a firewall on this machine that keeps a cluster's hosts from each other.

A Docker that manages the firewall drops all forwarded packets but its own. Podman as root and the
private engine add no rule for an internal network, so theirs are dropped too.
"""

import contextlib
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import replace
from ipaddress import IPv4Network
from pathlib import Path

from slurmbed.base.errors import EngineError
from slurmbed.engine.client import Engine
from slurmbed.engine.daemon import SEARCH_PATH
from slurmbed.live import engine_checks
from slurmbed.model.plan.container import Container, Network

_FILTERS_BRIDGES = Path("/proc/sys/net/bridge/bridge-nf-call-iptables")


def may_drop(engine: Engine) -> bool:
    """Say whether the firewall may drop them. Only root can tell, or has such an engine."""
    iptables = shutil.which("iptables", path=SEARCH_PATH)
    with contextlib.suppress(OSError):
        if iptables and engine.has_local_address and _FILTERS_BRIDGES.read_text().strip() == "1":
            argv = [iptables, "--wait", "--list-rules", "FORWARD"]
            rules = subprocess.run(argv, capture_output=True, stdin=subprocess.DEVNULL).stdout
            return b"-P FORWARD DROP" in rules and not engine.manages_firewall()
    return False


def remedy(pool: str) -> str:
    return f"`iptables -I FORWARD -s {pool} -d {pool} -j ACCEPT`"


def check(
    engine: Engine, network: Network, image: str, labels: Mapping[str, str], pool: str
) -> None:
    """Refuse a network, before it has any host, on which two containers get no answer."""
    if not may_drop(engine):
        return
    one, other = (str(IPv4Network(network.subnet)[number]) for number in (-2, -3))
    caller = Container(image, network=network.name, address=one, labels=labels)
    name = f"{network.prefix}called"
    with engine.temporary(name, replace(caller, address=other, command=("sleep", "300"))):
        engine.control("start", name)
        answer = engine_checks.run(engine, caller, "call", other)
    if answer != ["answered"]:
        raise EngineError(
            "this machine's firewall drops the packets between a cluster's hosts, as it does once "
            f"another Docker has run. Use that Docker, or let them pass with {remedy(pool)}"
        )
