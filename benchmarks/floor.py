"""The reference for a boot: empty containers, started in parallel on one new network."""

import secrets
import time
from concurrent.futures import ThreadPoolExecutor

from slurmbed.engine import discovery, inventory
from slurmbed.engine.labels import ID
from slurmbed.live import provision
from slurmbed.model.plan.container import Container
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.model import Spec


def image(slurm: str) -> str:
    spec = Spec(slurm=slurm)
    return provision.ensure_images(discovery.connect(), make_plan(spec))[slurm]


def seconds(count: int, slurm: str) -> float:
    """Time the network's creation and the start of `count` containers that only sleep."""
    engine, tag, name = discovery.connect(), image(slurm), secrets.token_hex(6)
    labels = inventory.new_labels(name)

    def start(number: int) -> None:
        sleeper = Container(tag, "", ("sleep", "infinity"), network, labels=labels)
        engine.control("start", engine.create_container(f"slurmbed.{name}.{number}", sleeper))

    try:
        provision.create_volumes(engine, Spec(), labels)
        began = time.perf_counter()
        network = provision.create_network(engine, labels).name
        with ThreadPoolExecutor(min(count, 32)) as pool:
            list(pool.map(start, range(count)))
        return time.perf_counter() - began
    finally:
        inventory.remove(engine, labels[ID])
