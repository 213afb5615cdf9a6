"""Submit hosts, and how each host comes by its configuration."""

from slurmbed.base.errors import SpecError
from slurmbed.model.plan import controller
from slurmbed.model.plan.draft import Draft
from slurmbed_images.files import File
from slurmbed_images.protocol import Service, Variable

_NAME_SERVER = "dns"


def add(draft: Draft) -> None:
    sources = _sources(draft)
    for name, source in sources.items():
        host = draft.add_host(name, "submit")
        if source == "sackd":
            host.daemons.append("sackd")
            draft.services.append(Service.SACKD.on(name))
        elif source == "dns":
            host.dns = _NAME_SERVER
    if "dns" in sources.values():
        # On a host of its own, so that it outlives a controller.
        draft.add_host(_NAME_SERVER, "dns", "dnsmasq")
        draft.provide("dnsmasq", "the source dns", "dnsmasq-base")
        draft.services.append(Service.DNSMASQ)
    if draft.spec.configless:
        draft.conf.require(
            "SlurmctldParameters",
            "enable_configless",
            because="it carries slurm.conf and runtime.lua to the other hosts; "
            "configless=False gives each its own copy instead",
        )


def distribute(draft: Draft) -> None:
    """Give the finished files to the hosts that keep a copy, and tell the others where to fetch."""
    controllers = [host.name for host in draft.with_role("controller")]
    port, sources = controller.port(draft), _sources(draft)
    servers = ",".join(f"{name}:{port}" for name in controllers)
    for host in draft.hosts.values():
        source = sources.get(host.name)
        if host.name in controllers or source == "local" or not draft.spec.configless:
            draft.install_conf(host)
        elif host.role == "dns":
            records = "".join(
                f"srv-host=_slurmctld._tcp,{name},{port},{priority}\n"
                for priority, name in enumerate(controllers, 1)
            )
            host.files["/etc/dnsmasq.conf"] = File(records.encode())
        elif source == "env":
            host.env["SLURM_CONF_SERVER"] = servers
        elif source != "dns":
            host.env[Variable.CONF_SERVER] = servers


def _sources(draft: Draft) -> dict[str, str]:
    spec = draft.spec
    sources: dict[str, str] = {}
    for host in spec.submit:
        if host.name in sources:
            raise SpecError(f"two hosts are named {host.name!r}")
        build = draft.build_of(host.name, "submit")
        fetched = "sackd" if build.has("sackd") else "env"
        sources[host.name] = host.source or (fetched if spec.configless else "local")
        if not spec.configless and sources[host.name] != "local":
            raise SpecError(
                f"{host.name} cannot have the source {host.source!r}, as configless is off"
            )
        if sources[host.name] == "sackd" and not build.has("sackd"):
            raise SpecError(
                f"{host.name} cannot have the source 'sackd' with Slurm {build}: "
                f"{build.lacks['sackd']}. Leave the source out, or choose env, dns or local"
            )
    return sources
