"""Which releases can work together: a daemon understands a few before it, and no newer one."""

from slurmbed.base.errors import SpecError, unknown
from slurmbed.model.plan.model import HostPlan, Plan
from slurmbed.model.release import Release

# These lead all other roles, in this order.
_FIRST = ("database", "controller")


def at_odds(plan: Plan, role: str, release: Release) -> HostPlan | None:
    """Return a host that would not understand one of this role and release."""
    roles = _FIRST[: _FIRST.index(role)] if role in _FIRST else _FIRST
    leaders = (plan.hosts[name] for name in plan.named(*roles))
    return next((host for host in leaders if not host.build.release.understands(release)), None)


def check(plan: Plan) -> None:
    """Refuse `versions` for an unknown host, and releases that are at odds, once all are known."""
    known = [*sorted({host.role for host in plan.hosts.values()}), *plan.hosts]
    for name in plan.spec.versions:
        if name not in known:
            raise SpecError(f"versions: {unknown('host', name, known)}")
    if plan.unseen:
        return
    for host in {(host.role, host.slurm): host for host in plan.hosts.values()}.values():
        if leader := at_odds(plan, host.role, own := host.build.release):
            theirs = leader.build.release
            raise SpecError(
                f"versions: {host.name} cannot run Slurm {own} while {leader.name} runs {theirs}, "
                f"which would not understand it{f'. {gap}' if (gap := leap(own, theirs)) else ''}"
            )


def leap(old: Release, new: Release) -> str:
    """Return what to do instead, if `new` is too far ahead for one upgrade."""
    if new <= old or not (steps := new.steps_from(old)):
        return ""
    through = ", then ".join(map(str, steps))
    return f"Slurm cannot upgrade from {old} to {new} in one step: go through {through}"
