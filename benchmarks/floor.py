"""The reference for a boot: empty containers, started in parallel on one new network."""

import secrets
import time
from concurrent.futures import ThreadPoolExecutor

from slurmbed.engine import discovery, inventory, owner
from slurmbed.live import containers
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.model import Spec


def image(slurm: str) -> str:
    spec = Spec(slurm=slurm)
    return containers.ensure_images(discovery.connect(), spec, make_plan(spec))[slurm]


def seconds(count: int, slurm: str) -> float:
    """Time the network's creation and the start of `count` containers that only sleep."""
    engine, tag, name = discovery.connect(), image(slurm), secrets.token_hex(6)
    labels = {inventory.ID: name, inventory.NAME: name, inventory.OWNER: owner.identity()}
    config = {
        "Image": tag,
        "Cmd": ["sleep", "infinity"],
        "Labels": labels,
        "HostConfig": {"NetworkMode": f"slurmbed.{name}"},
    }

    def start(number: int) -> None:
        engine.control("start", engine.create_container(f"slurmbed.{name}.{number}", config))

    try:
        containers.create_volumes(engine, labels)
        began = time.perf_counter()
        containers.create_network(engine, labels)
        with ThreadPoolExecutor(min(count, 32)) as pool:
            list(pool.map(start, range(count)))
        return time.perf_counter() - began
    finally:
        inventory.remove(engine, name)
