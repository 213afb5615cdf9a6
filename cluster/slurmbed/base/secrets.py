"""Keep passwords, keys and private files out of bundles, reports and a rehearsal's model."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from slurmbed.base.errors import EngineError, SlurmbedError
from slurmbed.base.passwords import LOOSE_NAME, PATTERNS, QUOTED
from slurmbed.base.private import Private
from slurmbed.base.quotations import Quotations
from slurmbed.base.text import decode, encode

MASK = "REDACTED"

# A variable, or munge's socket, which is what Slurm's own `...Pass` settings often name.
_HARMLESS = re.compile(rf"""{MASK}|\$[({{A-Z_].*|\$\w+|%s|\{{\w*\}}|/\S*munge\S*""")
_KEY_FILE = re.compile(
    r"(?i).*\.(key|pem|p12|pfx|keytab)(\.\w+)?|.*jwks.*|id_\w+"
    r"|g?shadow|\.(netrc|pgpass|htpasswd)"
)
_PASSWORD_FILE = re.compile(r"(?i)(.*[._-])?(pass|password|secret|token|credential)s?(\.txt)?")
_SHORTEST_SOUGHT = 6
# To mask such a password wherever it recurs would spoil the text, and so give it away.
_COMMON = re.compile(r"slurm[a-z]*|password|secret|localhost")


class Censor:
    """Masks what looks like a secret, and whatever it has seen to be one, wherever that recurs.

    Of the `files` that are `Private`, it also withholds what a text quotes.
    """

    def __init__(self, settings: Any, files: Iterable[tuple[str, bytes]]) -> None:
        self._known: set[str] = set()
        self._sought: re.Pattern[str] | None = None
        self._key_files = {
            PurePosixPath(path).name for path in re.findall(r"(?i)key=([\w./-]+)", str(settings))
        }
        self.data(settings, names_too=False)
        closed, public = [], [str(settings)]
        for name, content in files:
            if self.is_key(name, content) and len(content) < 1024:
                self._known.add(decode(content).strip())
            self.file(name, content)
            public += [name, PurePosixPath(name).name]
            if isinstance(content, Private):
                closed.append((name, content))
            elif b"\0" not in content:
                public.append(decode(content))
        self._quotations = Quotations(closed, public)
        known = (secret for secret in self._known if not _COMMON.fullmatch(secret))
        sought = sorted((secret for secret in known if len(secret) >= _SHORTEST_SOUGHT), key=len)
        self._sought = re.compile("|".join(map(re.escape, reversed(sought)))) if sought else None

    def is_key(self, name: str, content: bytes) -> bool:
        """Say whether a file is nothing but a secret."""
        base = PurePosixPath(name).name
        named = (
            base in self._key_files or _KEY_FILE.fullmatch(base) or _PASSWORD_FILE.fullmatch(base)
        )
        return bool(named or re.match(rb"\s*-----BEGIN [A-Z ]*PRIVATE KEY", content))

    def file(self, name: str, content: bytes) -> bytes:
        if name.endswith((".lua", ".py")) or re.match(rb"#!.*(python|lua)", content):
            kind = "code"
        elif b"\0" in content:
            return content
        else:
            kind = "shell" if content.startswith(b"#!") or name.endswith(".sh") else "settings"
        return encode(self.mask(decode(content), kind))

    def mask(self, text: str, kind: str = "text") -> str:
        """Mask the secrets in text that is not from a private file."""
        text = _hide_likely(text, kind, self._mask)
        return self._sought.sub(MASK, text) if self._sought else text

    def text(self, text: str) -> str:
        """Censor a message, a log or a program's output."""
        return self.mask(self._quotations.withhold(text))

    def value(self, value: str) -> str:
        """Censor the value of a setting or a field."""
        return self.text(f"={value}")[1:]

    def data(self, value: Any, *, names_too: bool = True, secret: bool = False) -> Any:
        """Censor each string in JSON data. A name that equals a password needs `names_too`."""
        if isinstance(value, Mapping):
            return {
                key: self.data(item, names_too=names_too, secret=is_secret(key))
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.data(item, names_too=names_too, secret=secret) for item in value]
        if not isinstance(value, str):
            return value
        if secret:
            return self._mask(value)
        return self.text(value) if names_too else _hide_likely(value, "text", self._mask)

    def _mask(self, value: str) -> str:
        quote = value[0] if re.fullmatch(QUOTED, value) else ""
        bare = value[1:-1] if quote else value.strip()
        if not bare or _HARMLESS.fullmatch(bare):
            return value
        self._known |= {bare, re.split(r"\s+#", bare)[0]}
        return f"{quote}{MASK}{quote}"


@contextlib.contextmanager
def censoring_errors(make_censor: Callable[[], Censor]) -> Iterator[None]:
    """Censor the message of an error that leaves the block. The engine's quote no file."""
    try:
        yield
    except EngineError:
        raise
    except SlurmbedError as error:
        censor = make_censor()
        error.args = tuple(censor.text(e) if isinstance(e, str) else e for e in error.args)
        raise


def redact(text: str, *, sentence: bool = False) -> str:
    """Mask all that may be a secret, in text whose values nothing will use.

    A `sentence` of slurmbed's may start as `partition secret: `, which is no line of a file.
    """
    return _hide_likely(text, "sentence" if sentence else "site", lambda _: MASK)


def is_secret(name: str) -> bool:
    """Say whether a setting's name is that of a password or a key."""
    return bool(re.search(rf"(?i){LOOSE_NAME}$", name))


def holds_secret(name: str, content: bytes) -> bool:
    """Say whether a file is a key, or has one or the database's password somewhere in it.

    This is for a file that goes whole or not at all. `Censor.is_key` is for one that can be masked.
    """
    base = PurePosixPath(name).name
    return bool(
        _KEY_FILE.fullmatch(base)
        or (_PASSWORD_FILE.fullmatch(base) and not content.startswith(b"#!"))
        or re.search(r"jwks|(^|/)slurmdbd\.conf", name)
        or re.search(rb"PRIVATE KEY-----|StoragePass\s*=", content)
    )


def _hide_likely(text: str, kind: str, mask: Callable[[str], str]) -> str:
    def hide(match: re.Match[str]) -> str:
        whole, (start, end) = match.string, match.span(1)
        return whole[match.start() : start] + mask(match[1]) + whole[end : match.end()]

    for pattern in PATTERNS[kind]:
        text = re.sub(pattern, hide, text)
    return text
