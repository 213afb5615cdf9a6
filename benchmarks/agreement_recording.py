"""Run the site of agreement_site.py on a real cluster in real time, and capture it."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import docker

import slurmbed
from agreement_site import Size, cluster_options, commands
from slurmbed.engine import discovery, inventory

_PLAYER = Path(__file__).with_name("agreement_player.py")
_UNFINISHED = "squeue -h | grep -q . || sacct -aXn -o End | grep -q Unknown"
# The most that Linux allows. Other work on the machine would delay starts and ends.
_CPU_SHARES = 262_144


def record(size: Size, slurm: str, folder: Path) -> None:
    """Leave in `folder` the captures `midway` and `end`, and how late each command was."""
    folder.mkdir(parents=True)
    schedule = json.dumps([asdict(command) for command in commands(size)])
    limit = 2 * size.seconds + 300
    with slurmbed.Cluster(slurm=slurm, **cluster_options(size)) as cluster:
        _favour(cluster)
        with ThreadPoolExecutor() as pool:
            argv = ["python3", "-c", _PLAYER.read_text()]
            played = pool.submit(
                cluster.run, argv, user="root", input=schedule, timeout=limit, check=True
            )
            time.sleep(0.85 * size.seconds)
            slurmbed.capture(folder / "midway", name=cluster.name, days=1)
            (folder / "late.json").write_text(played.result().stdout)
        cluster.run(f"while {_UNFINISHED}; do sleep 5; done", timeout=limit, check=True)
        slurmbed.capture(folder / "end", name=cluster.name, days=1)
        (folder / "slurmctld.log").write_text(cluster.host("controller").logs("slurmctld"))


def _favour(cluster: slurmbed.Cluster) -> None:
    engine = discovery.connect()
    hosts = inventory.hosts_of(engine, inventory.choose(engine, cluster.name).id)
    with docker.APIClient(engine.url, version="auto") as client:
        for host in hosts.values():
            client.update_container(host.id, cpu_shares=_CPU_SHARES)
