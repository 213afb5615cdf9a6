"""Ask each host which version of a file it would use right now."""

from dataclasses import dataclass

from slurmbed.actions.faults import ledger
from slurmbed.base.errors import SpecError
from slurmbed.live.deployment import Deployment
from slurmbed.live.files import is_common
from slurmbed_images.protocol import Script

_TIMED_OUT = 124


@dataclass(frozen=True)
class Copy:
    """A file as one host sees it.

    `digest` is its SHA-256, or None if the host has no such file. `source` is `local`, `slurmd`,
    `sackd`, `env` or `dns`. If the host cannot tell, both are None and `problem` says why.
    """

    digest: str | None
    source: str | None
    problem: str | None = None


def which(deployment: Deployment, name: str, timeout: float = 60) -> dict[str, Copy]:
    if not isinstance(name, str) or not name:
        raise SpecError(f"{name!r} is not the name of a file")
    hosts = deployment.plan.named("controller", "submit", "node")
    argv = ["timeout", f"{timeout:g}", Script.WHICH_FILE, name]
    hanging = ledger.hanging(deployment) if is_common(deployment.plan.spec, name) else set()
    replies = deployment.shell.everywhere(argv, set(hosts) - hanging, timeout + 30)
    copies = {}
    for host in hosts:
        if host in hanging:
            copies[host] = Copy(None, None, "its shared folders hang")
        elif (reply := replies.get(host)) is None:
            off = host in ledger.asleep(deployment)
            why = "it is powered down" if off else deployment.containers.absence(host)
            copies[host] = Copy(None, None, why)
        elif reply.status == _TIMED_OUT:
            copies[host] = Copy(None, None, f"its fetch took more than {timeout:g} s")
        elif reply.status:
            copies[host] = Copy(None, None, "; ".join(dict.fromkeys(reply.output.splitlines())))
        else:
            source, digest = reply.output.split()[-2:]
            copies[host] = Copy(None if digest == "-" else digest, source)
    return copies
