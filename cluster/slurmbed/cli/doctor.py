"""What a machine lacks for slurmbed, and what its engine can do.

Looking builds nothing and leaves no container. Of engines it starts only Podman's service.
"""

import shutil
from collections.abc import Iterator
from typing import NamedTuple

import typer

from slurmbed.base import parallel
from slurmbed.base.errors import EngineError, SpecError
from slurmbed.cli.setup import default_layers
from slurmbed.engine import discovery, images, private
from slurmbed.engine.client import Engine
from slurmbed.engine.daemon import SEARCH_PATH
from slurmbed.engine.errors import Unanswered, Wedged
from slurmbed.live import engine_checks, firewall, provision
from slurmbed.model.build import BUILT_IN
from slurmbed.model.plan import fit
from slurmbed.model.plan.engine_info import PODMAN

OK, NOTE, MISSING, CAN, CANNOT, UNTRIED = "ok", "note", "missing", "can", "cannot", "untried"

_ROOM_FOR_A_BUILD = 3 << 30
_OPTIONAL = {
    "mmdebstrap": "without it, the first build pulls Debian's image from a registry",
    "ssh": "only `slurmbed ssh-config` needs it (Debian's package is openssh-client)",
}
_CHECKS = {
    "light": "run light nodes",
    "firewall": "cut the network and drop packets",
    "delay": "delay packets",
    "fuse": "hang files",
    "pause": "pause a host",
}


class Fact(NamedTuple):
    """One line of the output."""

    verdict: str
    text: str


def doctor_command() -> None:
    """Name each missing prerequisite and its fix. Exits with 1 if no cluster can boot."""
    facts: list[Fact] = []
    try:
        engine = discovery.find()
        facts += _engine(engine) if engine else _no_engine()
    except Wedged:
        raise
    except Unanswered as error:
        facts.append(Fact(MISSING, f"{error.problem} {error.advice}".rstrip()))
    except (EngineError, SpecError) as error:
        facts.append(Fact(MISSING, str(error)))
    for program, use in _OPTIONAL.items():
        if shutil.which(program, path=SEARCH_PATH):
            facts.append(Fact(OK, f"{program} is installed"))
        else:
            facts.append(Fact(NOTE, f"{program} is not installed: {use}"))
    for fact in facts:
        print(f"{fact.verdict:8}{fact.text}")
    raise typer.Exit(any(fact.verdict == MISSING for fact in facts))


def _no_engine() -> Iterator[Fact]:
    if problem := private.obstacle():
        yield Fact(MISSING, f"no engine answers, and {problem}")
    else:
        yield Fact(OK, "no engine answers; a private Docker engine will start on first use")


def _engine(engine: Engine) -> Iterator[Fact]:
    engine.require_working()
    info = engine.info
    if problem := engine_checks.obstacle(engine):
        yield Fact(MISSING, problem)
        return
    yield Fact(OK, f"{info} answers at {engine.url}{'' if info.rootless else ', as root'}")
    own = private.PrivateEngine()
    if engine.url == own.url and (free := shutil.disk_usage(own.folder).free) < _ROOM_FOR_A_BUILD:
        advice = "free some, or set SLURMBED_ENGINE_DIR to a folder on a larger disk"
        yield Fact(NOTE, f"{own.folder} has {free >> 20} MB free: {advice}")
    if info.storage == "vfs":
        advice = "every host is a copy of the whole image, which is slow. Switch it to overlay"
        yield Fact(NOTE, f"its storage driver is vfs: {advice}")
    if firewall.may_drop(engine):
        advice = f"if a boot is refused for that, run {firewall.remedy(provision.address_pool())}"
        yield Fact(NOTE, f"this machine's firewall drops forwarded packets by default: {advice}")
    built = []
    for slurm in BUILT_IN:
        if images.exists(engine, image := default_layers(slurm)[-1]):
            built.append(image)
            yield Fact(OK, f"the image for Slurm {slurm} is built")
        else:
            advice = f"it builds on first use, or with `slurmbed build --slurm {slurm}`"
            yield Fact(NOTE, f"the image for Slurm {slurm} is not built: {advice}")
    yield from _abilities(engine, built[-1] if built else None)


def _abilities(engine: Engine, image: str | None) -> Iterator[Fact]:
    yield _ability("build images", engine.info.build_obstacle())
    yield _ability(
        "enforce limits with the feature cgroups", fit.without_cgroups(engine.raw_info())
    )
    mounting = "mount your folders, and take commands from wrappers"
    if not engine_checks.remote(engine) and engine.info.maps_users and engine.info.kind != PODMAN:
        yield Fact(CAN, f"{mounting}, once an ACL lets user1 in: a boot gives the command")
    else:
        yield _ability(mounting, engine_checks.remote(engine))
    yield _ability("be one of several engines of a cluster", engine.info.swarm_obstacle())
    if image is None:
        yield Fact(UNTRIED, f"{', '.join(_CHECKS.values())}: a trial needs `slurmbed build`")
        return
    failures = parallel.each(lambda check: engine_checks.failure(engine, image, check), _CHECKS)
    yield from map(_ability, _CHECKS.values(), failures)


def _ability(text: str, problem: str | None) -> Fact:
    return Fact(CANNOT, f"{text}: {problem}") if problem else Fact(CAN, text)
