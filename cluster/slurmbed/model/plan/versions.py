"""Which versions of Slurm can work together: a daemon understands older peers, not newer ones."""

from slurmbed.base.errors import SpecError, unknown
from slurmbed.model.plan.model import HostPlan, Plan
from slurmbed_images.layers import SUITES

# These lead all other roles, in this order.
_FIRST = ("database", "controller")


def release(version: str) -> tuple[int, ...]:
    """Return a version in a form that sorts."""
    if version not in SUITES:
        raise SpecError(unknown("Slurm version", str(version), SUITES))
    return tuple(map(int, version.split(".")))


def too_old(plan: Plan, role: str, version: str) -> HostPlan | None:
    """Return a host that would not understand one of this role and version."""
    roles = _FIRST[: _FIRST.index(role)] if role in _FIRST else _FIRST
    leaders = (plan.hosts[name] for each in roles for name in plan.named(each))
    return next((host for host in leaders if release(host.slurm) < release(version)), None)


def check(plan: Plan) -> None:
    for (role, version), name in {(h.role, h.slurm): h.name for h in plan.hosts.values()}.items():
        if old := too_old(plan, role, version):
            raise SpecError(
                f"versions: {name} cannot run Slurm {version} while {old.name} runs {old.slurm}, "
                "which would not understand it"
            )
