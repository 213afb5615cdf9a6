"""LDMS's slurm_notifier on every host, and a built-in subscriber for each of its clients."""

from slurmbed.base.errors import SpecError, unknown
from slurmbed.model.plan.draft import Draft
from slurmbed.model.plan.model import HostPlan
from slurmbed.model.spec.notifier import Notifier
from slurmbed_images.protocol import NOTIFIER, Service, Variable
from slurmbed_runtime.notifier.options import Client, parse_client

_LOOPBACK = ("localhost", "127.0.0.1")


def add(draft: Draft) -> None:
    draft.need("bridge", "the feature notifier")
    options = draft.spec.notifier or Notifier()
    clients: dict[Client, None] = {}
    auths: dict[str, dict[int, str]] = {}
    for text in options.client or ["sock:submit"]:
        client = _resolve(draft, parse_client(text))
        clients[client] = None
        if text in options.external:
            continue
        nodes = [node.name for node in draft.with_role("node")]
        for host in nodes if client.host in _LOOPBACK else [client.host]:
            if auths.setdefault(host, {}).setdefault(client.port, client.auth) != client.auth:
                raise SpecError(
                    f"notifier.client: port {client.port} of {host} cannot take both munge and none"
                )

    words = [f"stream={options.stream}", f"timeout={options.timeout:g}"]
    if options.user_debug:
        words.append("user_debug")
    words += [f"client={client}" for client in clients]
    draft.plugstack.append(f"required {NOTIFIER} {' '.join(words)}")
    for name, ports in auths.items():
        draft.hosts[name].daemons.append("subscriber")
        draft.hosts[name].env[Variable.SUBSCRIBER] = " ".join(
            f"{port}:{ports[port]}" for port in ports
        )
        draft.services.append(Service.SUBSCRIBER.on(name))


def subscriber_ports(host: HostPlan) -> list[int]:
    """Return the ports on which a host has a built-in subscriber."""
    return [int(word.partition(":")[0]) for word in host.env.get(Variable.SUBSCRIBER, "").split()]


def _resolve(draft: Draft, client: Client) -> Client:
    if client.host in draft.hosts or client.host in _LOOPBACK:
        return client
    if client.host in ("controller", "submit"):
        return client._replace(host=draft.with_role(client.host)[0].name)
    raise SpecError(
        f"notifier.client: {unknown('host', client.host, [*draft.hosts, 'localhost'])} "
        "(nothing outside the cluster can be reached)"
    )
