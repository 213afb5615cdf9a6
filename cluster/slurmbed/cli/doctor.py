"""What a machine lacks for slurmbed. Looking starts and changes nothing."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from slurmbed.base.errors import EngineError
from slurmbed.engine import discovery, images, private
from slurmbed.engine.client import Engine
from slurmbed.live import provision
from slurmbed.model.build import BUILT_IN
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.model import Spec
from slurmbed_images.layers import tags

OK, NOTE, MISSING = "ok", "note", "missing"

_OLDEST_DOCKER = (20, 10)
_ROOM_FOR_A_BUILD = 3 << 30
_OPTIONAL = {
    "mmdebstrap": "without it, the first build pulls Debian's image from a registry",
    "ssh": "only `slurmbed ssh-config` needs it (Debian's package is openssh-client)",
}


@dataclass(frozen=True)
class Finding:
    verdict: str
    text: str


def examine() -> list[Finding]:
    try:
        engine = discovery.find()
        findings = list(_engine(engine) if engine else _no_engine())
    except EngineError as error:
        reason = str(error).partition(" `slurmbed doctor`")[0]
        findings = [Finding(MISSING, f"{reason} Start it, or change or unset DOCKER_HOST.")]
    for program, use in _OPTIONAL.items():
        if shutil.which(program, path=private.SEARCH_PATH):
            findings.append(Finding(OK, f"{program} is installed"))
        else:
            findings.append(Finding(NOTE, f"{program} is not installed: {use}"))
    return findings


def _no_engine() -> Iterator[Finding]:
    if problem := private.obstacle():
        yield Finding(MISSING, f"no Docker engine answers, and {problem}")
    else:
        yield Finding(OK, "no Docker engine answers; a private one will start on first use")


def _engine(engine: Engine) -> Iterator[Finding]:
    version, info = engine.version(), engine.info()
    numbers = tuple(int(part) for part in version.split(".")[:2] if part.isdigit())
    if numbers < _OLDEST_DOCKER:
        yield Finding(MISSING, f"Docker {version} is too old: install 20.10 or later")
    elif info["OSType"] != "linux":
        yield Finding(MISSING, f"the engine runs {info['OSType']} containers: switch it to Linux")
    else:
        yield Finding(OK, f"Docker {version} answers at {engine.url}")
    own = private.PrivateEngine()
    if engine.url == own.url and (free := shutil.disk_usage(own.folder).free) < _ROOM_FOR_A_BUILD:
        advice = "free some, or set SLURMBED_ENGINE_DIR to a folder on a larger disk"
        yield Finding(NOTE, f"{own.folder} has {free >> 20} MB free: {advice}")
    for slurm in BUILT_IN:
        plan = make_plan(Spec(slurm=slurm))
        if images.exists(engine, tags(provision.chain(plan, slurm))[-1]):
            yield Finding(OK, f"the image for Slurm {slurm} is built")
        else:
            advice = f"it builds on first use, or with `slurmbed build --slurm {slurm}`"
            yield Finding(NOTE, f"the image for Slurm {slurm} is not built: {advice}")
