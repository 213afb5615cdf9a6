"""Submit hosts, and how each host comes by its configuration."""

from slurmbed.plan import controller
from slurmbed.plan.draft import Draft


def add(draft: Draft) -> None:
    for submit in draft.spec.submit:
        draft.add_host(submit.name, "submit", "sackd")
        draft.services.append(f"sackd.{submit.name}")
    draft.conf.require(
        "SlurmctldParameters",
        "enable_configless",
        because="it carries slurm.conf and runtime.lua to the other hosts",
    )


def distribute(draft: Draft) -> None:
    """Give controllers the finished files, and tell the other hosts where to fetch them."""
    controllers = draft.with_role("controller")
    servers = ",".join(f"{host.name}:{controller.port(draft)}" for host in controllers)
    for host in draft.hosts.values():
        if host in controllers:
            draft.install_conf(host)
        else:
            host.env["SLURMBED_CONF_SERVER"] = servers
