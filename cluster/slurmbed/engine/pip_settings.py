"""How pip on this machine reaches its index, for pip in an image build to do the same."""

import ast
import netrc
import os
import re
import shutil
import ssl
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote, urlsplit

_PLACES = ("index-url", "extra-index-url", "find-links")
_PLAIN = (*_PLACES, "no-index", "trusted-host", "proxy", "timeout", "default-timeout", "retries")
_BUNDLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
_PROXY = re.compile(r"(https?|all|no)_proxy", re.IGNORECASE)
# In rising order of weight.
_SECTIONS = ("global", "install", ":env:")


@dataclass
class PipAccess:
    """Variables, the files that some of them name, and local folders that hold packages."""

    env: dict[str, str] = field(default_factory=dict, repr=False)
    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    folders: list[str] = field(default_factory=list)


def pip() -> list[str]:
    """Return the user's pip: this Python's, or if that has none, the one on PATH."""
    other = None if find_spec("pip") else shutil.which("pip") or shutil.which("pip3")
    return [other] if other else [sys.executable, "-m", "pip"]


def read() -> dict[str, str]:
    """Return pip's settings as pip itself finds them, or else those in the environment."""
    done = subprocess.run([*pip(), "config", "list"], capture_output=True, text=True)
    if done.returncode == 0:
        found = re.findall(r"(?m)^([^.\n]+)\.([\w-]+)=(['\"].*)$", done.stdout)
        return {
            key: ast.literal_eval(value)
            for wanted in _SECTIONS
            for section, key, value in found
            if section == wanted
        }
    named = ((key[4:], value) for key, value in os.environ.items() if key.startswith("PIP_"))
    return {key.lower().replace("_", "-"): value for key, value in named}


def access(settings: Mapping[str, str], environ: Mapping[str, str], into: str) -> PipAccess:
    """Translate the settings for a container, in which the files will lie in the folder `into`."""
    result = PipAccess({key: value for key, value in environ.items() if _PROXY.fullmatch(key)})

    def carry(content: bytes, name: str, *variables: str) -> None:
        if content:
            result.files[f"{into}/{name}"] = content
            result.env |= dict.fromkeys(variables, f"{into}/{name}")

    for key in _PLAIN:
        if settings.get(key):
            result.env[f"PIP_{key.upper().replace('-', '_')}"] = " ".join(settings[key].split())
    named = [settings.get("cert"), *map(environ.get, _BUNDLES)]
    bundle = next(filter(None, named), None) or ssl.get_default_verify_paths().cafile
    carry(_content(bundle), "ca.pem", "PIP_CERT", "GIT_SSL_CAINFO", *_BUNDLES)
    carry(_content(settings.get("client-cert")), "client.pem", "PIP_CLIENT_CERT")

    places = [urlsplit(place) for key in _PLACES for place in settings.get(key, "").split()]
    logins = environ.get("NETRC") or os.path.expanduser("~/.netrc")
    carry(_logins(logins, {place.hostname for place in places}), "netrc", "NETRC")
    for place in places:
        folder = Path(unquote(place.path))
        if place.scheme in ("", "file") and folder.is_absolute() and folder.exists():
            # An index keeps its files beside its pages.
            result.folders.append(str(folder.parent if folder.name == "simple" else folder))
    return result


def _content(path: str | None) -> bytes:
    if not path:
        return b""
    place = Path(path).expanduser()
    files = sorted(place.iterdir()) if place.is_dir() else [place]
    return b"\n".join(file.read_bytes() for file in files if file.is_file())


def _logins(path: str, hosts: set[str | None]) -> bytes:
    """Return the entries of a .netrc for some hosts, and none of the user's other passwords."""
    try:
        entries = netrc.netrc(path).hosts
    except (OSError, netrc.NetrcParseError):
        return b""
    return "".join(
        f"machine {host} login {_quoted(login)} password {_quoted(password or '')}\n"
        for host, (login, _, password) in entries.items()
        if host in hosts
    ).encode()


def _quoted(word: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word) + '"'
