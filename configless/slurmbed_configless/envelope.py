"""The envelope: one file of comment lines that carries other files through configless mode.

Slurm distributes a fixed list of files and whatever those include. An included file is parsed as
slurm.conf on every host, so everything in it has to be a comment::

    # slurmbed-envelope 1 default=runtime/lua files=runtime.lua,scratch.py
    # setting DefRuntimePlugin BASE64
    # file runtime.lua DIGEST BASE64
    # end

The first line is all that the bridge's C reads, to decide whether Python is needed at all.
"""

from binascii import a2b_base64, b2a_base64

NAME = "slurmbed.envelope"
VERSION = 1
SIZE_LIMIT = 4 * 1024 * 1024
DEFAULT_RUNTIME = "runtime/oci"

_MAGIC = "# slurmbed-envelope"
_END = "# end"


class EnvelopeError(ValueError):
    """Contents that no envelope can carry, or text that is not a whole envelope."""


class Envelope:
    """An unpacked envelope: slurm.conf settings that stock Slurm would refuse, and files."""

    def __init__(self, text: str) -> None:
        lines = text.splitlines()
        if not lines or not lines[0].startswith(_MAGIC + " "):
            raise EnvelopeError(f"{NAME} does not start with '{_MAGIC}'")
        version = lines[0][len(_MAGIC) :].strip().partition(" ")[0]
        if version != str(VERSION):
            raise EnvelopeError(f"{NAME} has format {version}; this slurmbed reads {VERSION}")
        if lines[-1] != _END:
            raise EnvelopeError(f"{NAME} is cut short")
        self.settings: dict[str, str] = {}
        self.digests: dict[str, str] = {}
        self._encoded: dict[str, str] = {}
        for number, line in enumerate(lines[1:-1], 2):
            match line.split(" "):
                case ["#", "setting", key, value]:
                    self.settings[key] = _decode(value).decode(errors="surrogateescape")
                case ["#", "file", name, fingerprint, content]:
                    self.digests[name] = fingerprint
                    self._encoded[name] = content
                case _:
                    raise EnvelopeError(f"{NAME}: line {number} is damaged")

    def read(self, name: str) -> bytes:
        """Return one file, byte for byte. Raises KeyError unless `name` is in `digests`."""
        return _decode(self._encoded[name])


def pack(settings: dict[str, str], files: dict[str, bytes]) -> str:
    """Return the text of an envelope. Equal contents give equal text."""
    default = settings.get("DefRuntimePlugin", DEFAULT_RUNTIME)
    for word in (*settings, *files, default):
        if not word or not all(c.isascii() and (c.isalnum() or c in "._-/") for c in word):
            raise EnvelopeError(f"{word!r} must consist of letters, digits, '.', '_' and '-'")
    for name, content in files.items():
        if len(content) > SIZE_LIMIT:
            raise EnvelopeError(f"{name} has {len(content)} bytes; the limit is {SIZE_LIMIT}")
    lines = [f"{_MAGIC} {VERSION} default={default} files={','.join(sorted(files))}"]
    for key, value in sorted(settings.items()):
        lines.append(f"# setting {key} {_encode(value.encode(errors='surrogateescape'))}")
    for name, content in sorted(files.items()):
        lines.append(f"# file {name} {digest(content)} {_encode(content)}")
    return "\n".join([*lines, _END, ""])


def find(path: str) -> Envelope:
    """Unpack the envelope at `path`: a file in a daemon's cache, or a bare client's memfd."""
    with open(path, "rb", buffering=0) as file:
        return Envelope(file.read().decode(errors="replace"))


def digest(content: bytes) -> str:
    """Identify one version of a file: its SHA-256, in hex."""
    from hashlib import sha256  # Loads OpenSSL, which readers of an envelope can do without.

    return sha256(content).hexdigest()


def _encode(content: bytes) -> str:
    return b2a_base64(content, newline=False).decode()


def _decode(text: str) -> bytes:
    try:
        return a2b_base64(text, strict_mode=True)
    except ValueError as error:
        raise EnvelopeError(f"{NAME} is damaged: {error}") from None
