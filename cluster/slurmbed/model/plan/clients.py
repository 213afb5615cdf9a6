"""Submit hosts, and how each host comes by its configuration."""

from slurmbed.base.errors import SpecError
from slurmbed.model.build import Build
from slurmbed.model.plan import controller
from slurmbed.model.plan.draft import Draft
from slurmbed_images.files import File
from slurmbed_images.protocol import Service, Variable

_NAME_SERVER = "dns"


def add(draft: Draft) -> None:
    hosts = [draft.add_host(submit.name, "submit") for submit in draft.spec.submit]
    sources = _sources(draft)
    for host in hosts:
        source = sources[host.name]
        # Under auth/slurm, commands get their credentials from it.
        if source == "sackd" or draft.spec.auth == "slurm":
            host.daemons.append("sackd")
            draft.services.append(Service.SACKD.on(host.name))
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
        build = draft.hosts[host.name].build
        cached = spec.configless and build.has("sackd")
        source = sources[host.name] = host.source or ("sackd" if cached else "local")
        if source != "local" and not spec.configless:
            raise SpecError(f"{host.name} cannot have the source {source!r}, as configless is off")
        if source in ("env", "dns") and spec.auth == "slurm":
            raise SpecError(
                f'{host.name} cannot have the source {source!r} with auth="slurm": its commands '
                "need sackd, and would read the files that sackd fetches"
            )
        if obstacle := _obstacle(source, build):
            raise SpecError(
                f"{host.name} cannot have the source {source!r} with Slurm {build}: {obstacle}. "
                "Leave the source out, and the host gets its own copy of the files"
            )
    return sources


def _obstacle(source: str, build: Build) -> str | None:
    if source in ("env", "dns") and not build.release.includes_fetched_files:
        return "its commands cannot read an Include that they fetch, and slurm.conf has one"
    return build.lacks.get("sackd") if source == "sackd" else None
