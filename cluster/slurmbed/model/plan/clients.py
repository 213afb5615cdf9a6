"""Submit hosts, and how each host comes by its configuration."""

from slurmbed.base.errors import SpecError
from slurmbed.model.plan import controller
from slurmbed.model.plan.draft import Draft
from slurmbed.model.spec.nodes import SubmitHost
from slurmbed_images.files import File
from slurmbed_images.protocol import CONF_DIR, Service, Variable

_NAME_SERVER = "dns"


def add(draft: Draft) -> None:
    for submit in draft.spec.submit:
        host = draft.add_host(submit.name, "submit")
        source = _source(draft, submit)
        # Under auth/slurm, commands get their credentials from it.
        if source == "sackd" or draft.spec.auth == "slurm":
            host.daemons.append("sackd")
            draft.services.append(Service.SACKD.on(host.name))
        elif source == "dns":
            host.dns = _NAME_SERVER
    if any(submit.source == "dns" for submit in draft.spec.submit):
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
    port = controller.port(draft)
    sources = {submit.name: _source(draft, submit) for submit in draft.spec.submit}
    servers = ",".join(f"{name}:{port}" for name in controllers)
    for host in draft.hosts.values():
        source = sources.get(host.name)
        if host.name in controllers or source == "local" or not draft.spec.configless:
            host.files |= {f"{CONF_DIR}/{name}": file for name, file in draft.conf_files.items()}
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


def _source(draft: Draft, host: SubmitHost) -> str:
    """Return where a submit host gets its files. Refuse a source that cannot work."""
    spec, build = draft.spec, draft.hosts[host.name].build
    source = host.source or ("sackd" if spec.configless and build.has("sackd") else "local")
    cannot = f"{host.name} cannot have the source {source!r}"
    if source != "local" and not spec.configless:
        raise SpecError(f"{cannot}, as configless is off")
    if source in ("env", "dns") and spec.auth == "slurm":
        raise SpecError(
            f'{cannot} with auth="slurm": its commands need sackd, and would read the files that '
            "sackd fetches"
        )
    obstacle = build.lacks.get("sackd") if source == "sackd" else None
    if source in ("env", "dns") and not build.release.includes_fetched_files:
        obstacle = "its commands cannot read an Include that they fetch, and slurm.conf has one"
    if obstacle:
        raise SpecError(
            f"{cannot} with Slurm {build}: {obstacle}. "
            "Leave the source out, and the host gets its own copy of the files"
        )
    return source
