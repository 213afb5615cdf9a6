"""Docker's contexts, and the TLS settings that go with an engine's address.

Docker's library forgets a context's authority unless it has a client certificate too.
"""

import contextlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

from docker.tls import TLSConfig
from docker.utils import kwargs_from_env

from slurmbed.base.errors import EngineError


@dataclass(frozen=True)
class Context:
    name: str
    url: str
    certificates: Path
    verifies: bool

    def tls(self) -> TLSConfig | None:
        ca, cert, key = (self.certificates / f"{name}.pem" for name in ("ca", "cert", "key"))
        if self.verifies and not ca.exists() and not cert.exists():
            return None
        return TLSConfig(
            client_cert=(str(cert), str(key)) if cert.exists() else None,
            ca_cert=str(ca) if ca.exists() else None,
            verify=self.verifies,
        )


def current() -> Context | None:
    """Return the context that the user has chosen, unless that is the default one."""
    if (name := _chosen()) in ("", "default"):
        return None
    if context := _readable().get(name):
        return context
    raise EngineError(
        f"the Docker context {name!r} does not exist, or cannot be read. Choose another with "
        "`docker context use` or DOCKER_CONTEXT, or set DOCKER_HOST."
    )


def at(url: str) -> Context | None:
    """Return a context with TLS for an address, the current one before any other.

    A process that is given only the address, such as the watchdog, finds the same one.
    """
    if not url.startswith("tcp://"):
        return None
    chosen = _chosen()
    found = sorted(_readable().values(), key=lambda context: context.name != chosen)
    return next((context for context in found if context.url == url and context.tls()), None)


def tls_for(url: str) -> TLSConfig | None:
    named = url == os.environ.get("DOCKER_HOST") and url.startswith(("tcp://", "https://"))
    if named and (tls := kwargs_from_env().get("tls")):
        return tls
    return context.tls() if (context := at(url)) else None


def _folder() -> Path:
    return Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")


def _chosen() -> str:
    if name := os.environ.get("DOCKER_CONTEXT"):
        return name
    try:
        return str(json.loads((_folder() / "config.json").read_bytes()).get("currentContext") or "")
    except (OSError, ValueError, AttributeError):
        return ""


def _readable() -> dict[str, Context]:
    """Return the user's contexts by their names, but for any that is broken."""
    found = {}
    for file in sorted(_folder().glob("contexts/meta/*/meta.json")):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            meta = json.loads(file.read_bytes())
            name, endpoint = meta["Name"], meta["Endpoints"]["docker"]
            keys = _folder() / "contexts/tls" / file.parent.name / "docker"
            found[name] = Context(name, endpoint["Host"], keys, not endpoint.get("SkipTLSVerify"))
    return found
