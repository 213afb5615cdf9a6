"""Accounting's side of a reset: the database's rows, and the usage that slurmctld keeps."""

from slurmbed.actions.faults import daemons
from slurmbed.actions.restore import controllers_stopped
from slurmbed.live.deployment import Deployment
from slurmbed_images.protocol import Script


def forget(deployment: Deployment, first_job: int, patience: float) -> bool:
    """Forget the jobs before one, and all usage. Return False if daemons had to start anew."""
    for host in deployment.plan.named("database"):
        shell, slurm = deployment.shell, deployment.slurm.on("controller")
        shell.run("controller", [Script.AWAIT_RECORDS], timeout=patience)
        lines = shell.act(host, Script.DATABASE_COPY, "history", str(first_job)).splitlines()
        if "changed" in lines:
            _put_back_entities(deployment, host)
            return False
        qos = ",".join(line.removeprefix("qos ") for line in lines)
        # An account's usage includes that of all below it.
        for entity, names in (("account", "root"), ("qos", qos)):
            slurm.do("sacctmgr", "-i", "modify", entity, f"name={names}", "set", "RawUsage=0")
    return True


def _put_back_entities(deployment: Deployment, database: str) -> None:
    """Both daemons keep accounts, users and QOS in memory, and read them only as they start."""
    with controllers_stopped(deployment):
        daemons.stop(deployment, database, ["slurmdbd"], grace=0)
        deployment.shell.act(database, Script.DATABASE_COPY, "all")
        daemons.start(deployment, database, ["slurmdbd"])
        daemons.wait(deployment, database, ["slurmdbd"])
