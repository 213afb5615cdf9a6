"""Reconfigure Slurm, and see which hosts that reaches."""

import textwrap

from slurmbed.base.errors import PublishError, WaitTimeout
from slurmbed.base.text import decode
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.live import logs
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.model import CONF_DIR, LIB, Plan
from slurmbed.model.plan.slurm_conf import SlurmConf
from slurmbed_configless import envelope

_NO_CONTROLLER, _CONTROLLER_DIED = 3, 4
_LATE = ("waiting", "fetching")
_REASONS = {
    "stopped": "{} is not running",
    "shadowed": f"its own {CONF_DIR}/slurm.conf shadows configless mode",
    "distrusts": "its munge refuses the controller's credentials ({})",
    "unserved": "it cannot fetch ({})",
}


class Rejected(PublishError):
    """Slurm cannot use the new files. `died` has the daemons, by host, that exited over them."""

    def __init__(self, message: str, died: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.died = died or {}


def reconfigure(deployment: Deployment, running: list[str]) -> str:
    """Return, with the host that asked, once the controller serves what is in its folder."""
    controllers = [host for host in deployment.plan.named("controller") if host in running]
    status, output = _NO_CONTROLLER, ""
    if controllers:
        done = deployment.run(controllers[0], [f"{LIB}/reconfigure", *controllers], check=False)
        status, output = done.returncode, decode(done.stdout or done.stderr).strip()
    if status == _CONTROLLER_DIED:
        raise _deaths(deployment, {output.split()[0]: "slurmctld"})
    if "Unable to process configuration file" in output:
        raise Rejected(f"Slurm refuses the new slurm.conf:\n{textwrap.indent(output, '  ')}")
    if status:
        reason = "slurmctld is not running" if status == _NO_CONTROLLER else output
        raise PublishError(
            f"cannot reconfigure: {reason}. The files are on disk, but not in force."
        )
    return controllers[0]


def confirm(
    deployment: Deployment, plan: Plan, controller: str, running: list[str], timeout: float
) -> dict[str, str]:
    """Wait for each host that can get `plan`'s files, and return why the others cannot."""
    digest = envelope.digest(plan.hosts[controller].files[f"{CONF_DIR}/{envelope.NAME}"].content)
    hosts = [*deployment.plan.named("submit"), *deployment.plan.named("node")]
    stale = {host: "it is not running" for host in hosts if host not in running}
    pending = [host for host in hosts if host in running]
    died: dict[str, str] = {}
    patience = 1

    def probe() -> NotYet | None:
        nonlocal pending, patience
        argv = [f"{LIB}/await-config", str(patience), digest]
        replies = deployment.everywhere(argv, pending, timeout + patience)
        answers = {host: reply.output.partition(" ")[::2] for host, reply in replies.items()}
        died.update({host: detail for host, (word, detail) in answers.items() if word == "died"})
        for host in pending:
            word, detail = answers.get(host, ("stopped", "it"))
            if word not in ("current", "died", *_LATE):
                stale[host] = _REASONS.get(word, "{}").format(" ".join(detail.split()))
        late = {host: word for host, (word, _) in answers.items() if word in _LATE}
        stale.update(_cut_off(deployment, controller, late))
        pending, patience = [host for host in late if host not in stale], min(patience * 2, 8)
        return NotYet(", ".join(pending)) if pending else None

    try:
        wait_for("the hosts", probe, timeout)
    except WaitTimeout:
        raise PublishError(
            f"the new files did not reach {', '.join(pending)} in {timeout:g} s, though the "
            f"network does. `slurmbed logs --on {pending[0]}` may say why."
        ) from None
    if died:
        raise _deaths(deployment, died)
    return {host: stale[host] for host in hosts if host in stale}


def _deaths(deployment: Deployment, died: dict[str, str]) -> Rejected:
    host, daemon = next(iter(died.items()))
    lines = logs.excerpt(deployment, host, daemon, since="reconfigure")
    return Rejected(f"{daemon} on {host} exited on reading the new files:\n{lines}", died)


def _cut_off(deployment: Deployment, controller: str, late: dict[str, str]) -> dict[str, str]:
    """Return those of the late hosts that have no way to their files."""
    spec, found = deployment.spec, {}
    if pushed := [host for host, word in late.items() if word != "fetching"]:
        port = SlurmConf(spec.conf).get("SlurmdPort") or "6818"
        targets = [f"{host}:{port}" for host in pushed]
        lost = decode(deployment.run(controller, [f"{LIB}/unreachable", *targets]).stdout)
        found = {each.partition(":")[0]: "the controller cannot reach it" for each in lost.split()}
    if fetching := [host for host, word in late.items() if word == "fetching"]:
        port = deployment.plan.hosts[spec.controller].env["SLURMBED_PORT"]
        targets = [f"{host}:{port}" for host in deployment.plan.named("controller")]
        servers = [
            f"{deployment.plan.hosts[host].address}:53" for host in deployment.plan.named("dns")
        ]
        replies = deployment.everywhere([f"{LIB}/unreachable", *targets, *servers], fetching)
        for host, reply in replies.items():
            if set(reply.output.split()) >= set(targets):
                found[host] = "it cannot reach the controller"
            elif f"{deployment.plan.hosts[host].dns}:53" in reply.output.split():
                found[host] = "it cannot reach its name server"
    return found
