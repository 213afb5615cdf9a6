"""Which versions of Slurm can work together: a daemon understands older peers, not newer ones."""

from slurmbed.base.errors import SpecError
from slurmbed.model.plan.model import HostPlan, Plan
from slurmbed.model.release import Release

# These lead all other roles, in this order.
_FIRST = ("database", "controller")


def too_old(plan: Plan, role: str, release: Release) -> HostPlan | None:
    """Return a host that would not understand one of this role and release."""
    roles = _FIRST[: _FIRST.index(role)] if role in _FIRST else _FIRST
    leaders = (plan.hosts[name] for name in plan.named(*roles))
    return next((host for host in leaders if not host.build.release.understands(release)), None)


def check(plan: Plan) -> None:
    for host in {(each.role, each.slurm): each for each in plan.hosts.values()}.values():
        if old := too_old(plan, host.role, host.build.release):
            raise SpecError(
                f"versions: {host.name} cannot run Slurm {host.slurm} while {old.name} runs "
                f"{old.slurm}, which would not understand it"
            )
