"""Keep passwords and keys out of a bundle, and out of a rehearsal's model and report."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any

from slurmbed.base.text import decode, encode

MASK = "REDACTED"

_NAME = (
    r"(?:(?<!by)(?<!com)pass|passw(?:or)?d|passphrase|_pwd?|secret|token"
    r"|(?:api|access|secret|private)[_-]?key)"
)
# These often name no secret, so a script that must still run keeps their values.
_LOOSE_NAME = rf"(?:{_NAME}|pass|_key)"
_QUOTED = r""""(?:[^"\\\n]|\\.)+"|'(?:[^'\\\n]|\\.)+'"""
_LEAD = rf"""(?i){_NAME}["'\]]{{0,2}}[ \t]*"""
# In each of these, the one group is the secret.
_ANYWHERE = (
    rf"{_LEAD}[=:][ \t]*({_QUOTED})",
    r"""://[^/\s:@"']*:([^/\s"']+)@""",
    r"""https?://([^/\s:@"']+)@""",
    r"(?i)\bAuthorization: *(?:Bearer|Basic|Token) +([\w.~+/=-]{8,})",
    r"\b(eyJ[\w-]{8,}\.[\w-]+\.[\w-]+)",
    r"\bMUNGE:([\w+/=]{16,}):",
    r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(.*?)(?:-----END|\Z)",
)
_WORD = rf"""{_LEAD}=[ \t]*([^\s"']\S*)"""
# Slurm's `jwt_key` and its like are paths.
_KEY = r"""(?i)_key[ \t]*=[ \t]*("[^"/\n][^"\n]*"|[^\s"'/]\S*)"""
_PATTERNS = {
    # In Lua and Python, an unquoted value is an expression.
    "code": _ANYWHERE,
    "shell": (
        *_ANYWHERE,
        rf"""(?i)(?:{_NAME}=|--password +|\b(?:mysql|mariadb)\b[^\n]{{0,200}} -p)([^\s"'`$;)]+)""",
    ),
    "settings": (
        rf"""(?im)^[\w #.-]{{0,64}}{_NAME}[ \t]*[=:][ \t]*([^\s"'].*)""",
        *_ANYWHERE,
        _WORD,
        _KEY,
    ),
    "text": (*_ANYWHERE, _WORD, _KEY),
    "site": (
        *_ANYWHERE,
        _WORD,
        rf"""(?i){_LOOSE_NAME}\s*=\s*("[^"]*"|[^\s"]+)""",
        r"://([^/\s]+)@",
    ),
}
# A variable, or munge's socket, which is what Slurm's own `...Pass` settings often name.
_HARMLESS = re.compile(rf"""{MASK}|\$[({{A-Z_].*|/\S*munge\S*""")
_KEY_FILE = re.compile(
    r"(?i).*\.(key|pem|p12|pfx|keytab)(\.\w+)?|.*jwks.*|id_\w+"
    r"|g?shadow|\.(netrc|pgpass|htpasswd)"
)
_PASSWORD_FILE = re.compile(r"(?i)(.*[._-])?(pass|password|secret|token|credential)s?(\.txt)?")
_SHORTEST_SOUGHT = 6


class Censor:
    """Masks what looks like a secret, and whatever it has seen to be one, wherever that recurs."""

    def __init__(self, settings: Any, files: Iterable[tuple[str, bytes]]) -> None:
        self._known: set[str] = set()
        self._sought: re.Pattern[str] | None = None
        self._key_files = {
            PurePosixPath(path).name for path in re.findall(r"(?i)key=([\w./-]+)", str(settings))
        }
        self.data(settings)
        for name, content in files:
            if self.is_key(name, content) and len(content) < 1024:
                self._known.add(decode(content).strip())
            self.file(name, content)
        sought = sorted((each for each in self._known if len(each) >= _SHORTEST_SOUGHT), key=len)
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
        return encode(self.text(decode(content), kind))

    def text(self, text: str, kind: str = "text") -> str:
        text = _hide_likely(text, kind, self._mask)
        return self._sought.sub(MASK, text) if self._sought else text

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
        quote = value[0] if re.fullmatch(_QUOTED, value) else ""
        bare = value[1:-1] if quote else value.strip()
        if not bare or _HARMLESS.fullmatch(bare):
            return value
        self._known |= {bare, re.split(r"\s+#", bare)[0]}
        return f"{quote}{MASK}{quote}"


def redact(text: str) -> str:
    """Mask all that may be a secret, in text whose values nothing will use."""
    return _hide_likely(text, "site", lambda _: MASK)


def is_secret(name: str) -> bool:
    """Say whether a setting's name is that of a password or a key."""
    return bool(re.search(rf"(?i){_LOOSE_NAME}$", name))


def holds_secret(name: str, content: bytes) -> bool:
    """Say whether a file is a key, or has one or the database's password somewhere in it."""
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

    for pattern in _PATTERNS[kind]:
        text = re.sub(pattern, hide, text)
    return text
