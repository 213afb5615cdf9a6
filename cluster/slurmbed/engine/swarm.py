"""What is asked only of engines that one cluster spans. None of it changes a swarm's members."""

import re
import shlex
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from slurmbed.base import parallel, progress
from slurmbed.base.errors import EngineError
from slurmbed.engine.build_events import follow
from slurmbed.engine.client import Engine
from slurmbed.engine.errors import Unanswered
from slurmbed.engine.fleet import Fleet
from slurmbed.model.plan.engine_info import EngineInfo

# Beyond this many seconds, the trace would show effects before their causes.
_SKEW = 1.0


def check(fleet: Fleet) -> list[int]:
    """Raise unless one cluster can span the engines. Return each one's memory."""

    def look(engine: Engine) -> tuple[dict[str, Any], float, float]:
        engine.ping()
        before, info = time.time(), engine.raw_info()
        if problem := EngineInfo.of(info).swarm_obstacle():
            raise EngineError(f"the engine at {engine.url} cannot be one of several: {problem}")
        clock = datetime.fromisoformat(info["SystemTime"]).timestamp()
        return info, clock - time.time(), clock - before

    try:
        looks = parallel.each(lambda number: fleet.ask_one(number, look), fleet.numbers)
    except Unanswered as error:
        raise Unanswered(error.problem, "Start it, or take it out of engines.") from None
    urls, infos = [engine.url for engine in fleet.engines], [info for info, _, _ in looks]
    if problem := obstacle(dict(zip(urls, infos, strict=True))):
        raise EngineError(problem)
    _, earliest, latest = looks[0]
    for url, (_, least, most) in zip(urls, looks, strict=True):
        if (apart := max(least - latest, earliest - most)) > _SKEW:
            progress.say(
                f"the clocks of {urls[0]} and {url} are {apart:.0f} s apart, and the trace's times "
                "will be too. Slurm needs them in step."
            )
    return [info["MemTotal"] for info in infos]


def obstacle(infos: Mapping[str, Mapping[str, Any]]) -> str | None:
    """Say what keeps a cluster from spanning engines, given what each says of itself."""
    (first, own), *others = infos.items()
    swarms = {url: info.get("Swarm") or {} for url, info in infos.items()}
    nodes: dict[str, str] = {}
    for url, info in infos.items():
        state, node = swarms[url].get("LocalNodeState"), swarms[url].get("NodeID")
        if info["Architecture"] != own["Architecture"]:
            kinds = f"{first} is {own['Architecture']}, and {url} {info['Architecture']}"
            return f"all engines run the same image, but {kinds}"
        if state not in ("active", "inactive"):
            reason = swarms[url].get("Error") or "see `docker info` there"
            return f"the swarm of the engine at {url} is {state}: {reason}"
        # Machines that were cloned from one disk can have the same ID.
        node = node or f"{info['ID']} {info['Name']} {info['DockerRootDir']}"
        if nodes.setdefault(node, url) != url:
            return f"{nodes[node]} and {url} are the same engine"
    if swarms[first].get("NodeID") and not swarms[first].get("ControlAvailable"):
        return (
            f"the first engine must be a manager of its swarm, and {first} is a worker. "
            "Name a manager first."
        )
    managers = _managers(swarms[first])
    if strangers := [url for url, _ in others if not _managers(swarms[url]) & managers]:
        return _how_to_join(first, strangers, swarms)
    return None


def _managers(swarm: Mapping[str, Any]) -> set[str]:
    return {manager["NodeID"] for manager in swarm.get("RemoteManagers") or ()}


def _how_to_join(
    first: str, strangers: Sequence[str], swarms: Mapping[str, Mapping[str, Any]]
) -> str:
    manager, lines = f"docker -H {shlex.quote(first)} swarm", []
    host = urlsplit(first).hostname or ""
    known = swarms[first].get("NodeAddr") or (re.fullmatch(r"(?!127\.)[\d.]+", host) and host)
    address = known or "ADDRESS"
    if not swarms[first].get("NodeID"):
        lines.append(f"{manager} init --advertise-addr {address}")
    managers = swarms[first].get("RemoteManagers")
    join_at = managers[0]["Addr"] if managers else f"{address}:2377"
    token = f'"$({manager} join-token -q worker)"'
    lines += [
        f"docker -H {shlex.quote(url)} swarm join --token {token} {join_at}" for url in strangers
    ]
    notes = (
        [] if known else ["ADDRESS is that of the first engine's machine, as the others reach it."]
    )
    notes += [
        f"{url} is in another swarm, which it must leave first."
        for url in strangers
        if swarms[url].get("NodeID")
    ]
    commands = [f"  {line}" for line in lines]
    return "\n".join(["the engines are not in one swarm. To join them, run:", *commands, *notes])


def create_overlay(
    manager: Engine, name: str, subnet: str, pool: str, gateway: str, labels: Mapping[str, str]
) -> None:
    """Create a network over all engines. Swarm takes the addresses that it needs from `pool`."""
    with manager.doing("create the cluster's network"):
        manager.api.create_network(
            name,
            driver="overlay",
            attachable=True,
            internal=True,
            ipam={"Config": [{"Subnet": subnet, "IPRange": pool, "Gateway": gateway}]},
            labels=dict(labels),
        )


def subnets(engine: Engine) -> list[str]:
    """Return those of an engine's networks. Swarm takes one that overlaps, and fails later."""
    with engine.doing("list networks"):
        found = engine.api.networks()
    pools = (pool for net in found for pool in (net.get("IPAM") or {}).get("Config") or ())
    return [pool["Subnet"] for pool in pools if pool.get("Subnet")]


def copy_images(source: Engine, target: Engine, names: Sequence[str]) -> None:
    """Give an engine those of another's images that it lacks."""
    if missing := [name for name in names if not target.image(name)]:
        progress.say(f"copying {', '.join(missing)} to {target.url}")
        action = f"copy images to {target.url}"
        with target.doing(action):
            follow(action, target.api.load_image(source.save_images(missing), quiet=True))
