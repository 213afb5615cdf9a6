"""Keep passwords and keys out of the model and the report."""

import re

from slurmbed.model.site.reader import Site

_KEY = r"\w*(?:pass|passwd|password|secret|token|_key|apikey)"
_SETTING = re.compile(rf"""\b({_KEY}\s*=\s*)(?:"[^"]*"|[^\s"]+)""", re.IGNORECASE)
_LOGIN = re.compile(r"(?<=://)[^/\s]+@")
_FILE = re.compile(r"(.*/)?(slurmdbd\.conf.*|.*\.(key|pem|jwks|p12|keytab)|.*jwks.*|id_\w+)")
_MASK = "***"


def is_secret_key(name: str) -> bool:
    return bool(re.fullmatch(_KEY, name))


def is_secret_file(name: str, content: bytes) -> bool:
    return bool(_FILE.fullmatch(name) or re.search(rb"PRIVATE KEY-----|StoragePass\s*=", content))


def redact(text: str) -> str:
    return _LOGIN.sub(f"{_MASK}@", _SETTING.sub(rf"\1{_MASK}", text))


def masked(site: Site) -> Site:
    """Return the site without its passwords, so that no message of Slurm's can quote one."""
    edits = {}
    for line in (line for lines in site.confs.values() for line in lines):
        secret = False
        for pair in line:
            secret = is_secret_key(pair.name) if pair.key else secret
            if secret:
                edits[pair] = pair.with_value(_MASK) if pair.key else pair.with_text(_MASK)
            elif (hidden := redact(pair.raw)) != pair.raw:
                edits[pair] = pair.with_text(hidden, redact(pair.value))
    return site.edited(edits)
