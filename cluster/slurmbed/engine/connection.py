"""Docker's client library, set up so that no request or stream waits on a wedged engine."""

from functools import partial
from typing import Any

import docker

from slurmbed.base import parallel
from slurmbed.engine import contexts, health
from slurmbed.engine.health import Health

# How long a working engine may take over a request, and stay silent in a build or another stream.
_REQUEST, _SILENCE = 300, 3600
_OLDEST_API = "1.41"
# Each needs a part that can wedge by itself: networks, volumes, the list of containers, containerd.
_PROBES = ("networks", "volumes", "containers/json?limit=1", "version")
# Podman lists no container while one is being made, which can take minutes.
_PODMAN_PROBES = _PROBES[:2]


def connect(url: str, address: str, watch: Health) -> Any:
    """Return a client for the engine at `url`, which is reached at `address`."""
    client = _client(url, address)
    client.send = partial(_send, client.send, watch)
    # An engine accepts only a range of API versions; its ping names the newest.
    reply = client.get(f"{client.base_url}/_ping", timeout=60)
    client._version = reply.headers.get("Api-Version", _OLDEST_API)
    client.podman_version = reply.headers.get("Libpod-Api-Version")
    if client.podman_version:
        # It closes an idle connection after some seconds, even as a request is on its way.
        client.headers["Connection"] = "close"
    # The library would fetch every login of the user's for each build. Ours pull nothing.
    client._set_auth_headers = lambda headers: None
    return client


def probe(url: str, address: str) -> None:
    """Return once the engine has answered in any way, on a new connection. Else raise OSError."""
    with _client(url, address) as client:

        def ask(path: str) -> Any:
            return client.get(f"{client.base_url}/{path}", timeout=health.PATIENCE)

        for path in _PODMAN_PROBES if "Libpod-Api-Version" in ask("_ping").headers else _PROBES:
            ask(path)


def _client(url: str, address: str) -> Any:
    tls = contexts.tls_for(url) or False
    client = docker.APIClient(
        address, version=_OLDEST_API, timeout=_REQUEST, tls=tls, max_pool_size=32
    )
    # A proxy is for the internet, and looking for one costs more than a local request.
    client.trust_env = False
    return client


def _send(send: Any, watch: Health, request: Any, **options: Any) -> Any:
    """Make a request in another thread, so that this one can give up on it."""
    options["timeout"] = options.get("timeout") or _SILENCE
    sent = parallel.aside(lambda: send(request, **options))
    watch.persist(lambda: sent.exception(health.SLICE), None)
    reply = sent.result()
    if options.get("stream") and (body := reply.raw._fp.fp):
        # The library takes the timeout off a stream's socket.
        body.raw.readinto = partial(_read, body.raw._sock, watch)
    return reply


def _read(socket: Any, watch: Health, buffer: Any) -> int:
    socket.settimeout(health.SLICE)
    return int(watch.persist(lambda: socket.recv_into(buffer), _SILENCE))
