"""The file of `--requests`: a site's own requests, each with the fate that it must have."""

import re
import shlex
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from slurmbed.base.errors import unknown
from slurmbed.base.text import decode, of_file
from slurmbed.model.site.folder import read_limited
from slurmbed.model.site.notes import UnusableSite
from slurmbed.model.spec.accounts import AccountName
from slurmbed.model.spec.base import Model
from slurmbed.sites.rehearse.differences import Fate, Outcome
from slurmbed.sites.rehearse.requests.requests import JOB_FIELDS, SCRIPT, Answer, JobRequest
from slurmbed.slurm_text.messages import Phrase

MOST_REQUESTS = 1000

_HEAD = re.compile(r"\s*\[\[\s*request\s*]]")


class _RequestTable(Model):
    name: str = ""
    user: AccountName | None = None
    command: str
    script: Path | None = None
    update: str = ""
    fate: Outcome
    reason: str = ""
    message: str = ""
    job: Mapping[str, str | int] = {}


@dataclass(frozen=True)
class Expectation:
    """The request's user is empty where any ordinary user will do."""

    name: str
    line: int | None
    request: JobRequest
    fate: Fate

    def objection(self, answer: Answer) -> str:
        """Return how an answer falls short, or nothing if it does not."""
        fate, wanted = answer.fate, self.fate
        # If the command gave up by itself, the site's policy had no say.
        if fate.outcome == "refused" and Phrase.BAD_USAGE.search(fate.message):
            return f"the command is wrong: {fate.message}"
        if self.request.update and not answer.updated:
            return f"there was no job to update: it was {fate}"
        if fate.outcome != wanted.outcome or wanted.reason.lower() not in ("", fate.reason.lower()):
            reason = f" ({wanted.reason})" if wanted.reason else ""
            return f"it was {fate}, and should be {wanted.outcome}{reason}"
        if wanted.message not in fate.message:
            return f"its user was told {fate.message!r}, and not {wanted.message!r}"
        wrong = (key for key, value in wanted.job.items() if fate.job.get(key, "") != value)
        return "; ".join(f"{k} is {fate.job.get(k, '')!r}, not {wanted.job[k]!r}" for k in wrong)


@dataclass(frozen=True)
class Expectations:
    """`groups` has the Unix groups of the users that the file gives any."""

    file: str
    all: tuple[Expectation, ...]
    groups: Mapping[str, list[str]]


class _RequestFile(Model):
    version: Literal[1]
    groups: Mapping[AccountName, list[AccountName]] = {}
    request: list[dict[str, Any]]


def read_expectations(path: Path) -> Expectations:
    content, found = read_limited(path, str(path)), []
    # That of the request being read.
    line: int | None = None
    try:
        text = of_file(content, "strict")
        file = _RequestFile.checked(tomllib.loads(text))
        if not 0 < len(file.request) <= MOST_REQUESTS:
            raise ValueError(f"it needs from 1 to {MOST_REQUESTS} of [[request]]")
        heads = [number for number, row in enumerate(text.split("\n"), 1) if _HEAD.match(row)]
        lines = heads if len(heads) == len(file.request) else [None] * len(file.request)
        for line, table in zip(lines, file.request, strict=True):
            found.append(_expectation(_RequestTable.checked(table), path, line))
    except ValueError as error:
        raise UnusableSite.at(str(path), line, str(error).replace("\n", "; ")) from None
    groups: dict[str, list[str]] = {}
    for group, users in file.groups.items():
        for user in users:
            groups.setdefault(user, []).append(group)
    return Expectations(str(path), tuple(found), groups)


def _expectation(entry: _RequestTable, path: Path, line: int | None) -> Expectation:
    argv = shlex.split(entry.command)
    if argv[:1] not in (["sbatch"], ["salloc"], ["srun"]):
        raise ValueError("command must start with sbatch, salloc or srun")
    if "\0" in entry.command + entry.update:
        raise ValueError("a command cannot hold a NUL")
    if unusable := {"--wait", "-W", "--test-only", "--quiet", "-Q"}.intersection(argv):
        raise ValueError(f"with {min(unusable)}, the command does not tell what became of the job")
    if entry.reason and entry.fate != "held":
        raise ValueError('only a request with fate = "held" has a reason')
    if entry.job and entry.fate == "refused":
        raise ValueError("a refused request has no job")
    spelt = {key.lower(): key for key in JOB_FIELDS}
    if strange := [key for key in entry.job if key.lower() not in spelt]:
        raise ValueError(unknown("field of a job", strange[0], JOB_FIELDS))
    script = SCRIPT
    if entry.script:
        script = decode(read_limited(path.parent / entry.script, str(entry.script)))
    request = JobRequest(entry.user or "", tuple(argv), tuple(shlex.split(entry.update)), script)
    job = {spelt[key.lower()]: str(value) for key, value in entry.job.items()}
    name = entry.name or str(request)
    return Expectation(name, line, request, Fate(entry.fate, entry.reason, entry.message, job))
