"""The plugin's arguments in plugstack.conf."""

from collections import namedtuple
from collections.abc import Iterable

AUTHS = ("munge", "none")
_DEFAULTS = ("sock", "localhost", "411", "munge")


class Client(namedtuple("Client", "host port auth")):
    """An ldmsd to publish to. Its text is `XPRT:HOST:PORT:AUTH`."""

    host: str
    port: int
    auth: str

    def __str__(self) -> str:
        return f"sock:{self.host}:{self.port}:{self.auth}"


def parse_client(text: str) -> Client:
    """Read `XPRT:HOST:PORT:AUTH`. An empty or missing part takes LDMS's default."""
    parts = text.split(":")
    if len(parts) > len(_DEFAULTS):
        raise ValueError(f"{text!r} is not XPRT:HOST:PORT:AUTH")
    parts += [""] * (len(_DEFAULTS) - len(parts))
    transport, host, port, auth = (a or b for a, b in zip(parts, _DEFAULTS, strict=True))
    if transport != "sock":
        raise ValueError(f"the transport {transport!r} in {text!r} is not supported; only sock is")
    if not (port.isascii() and port.isdecimal() and 0 < int(port) < 65536):
        raise ValueError(f"{port!r} in {text!r} is not a port")
    if auth not in AUTHS:
        raise ValueError(
            f"the authentication {auth!r} in {text!r} is not supported; only munge and none are"
        )
    return Client(host, int(port), auth)


class Options:
    """Reads arguments that the plan has checked and written."""

    def __init__(self, arguments: Iterable[str]) -> None:
        pairs = [argument.partition("=")[::2] for argument in arguments]
        named = dict(pairs)
        self.stream = named.get("stream", "slurm")
        self.timeout = float(named.get("timeout", 5))
        self.user_debug = "user_debug" in named
        self.clients = [parse_client(value) for name, value in pairs if name == "client"]
