"""One side's real slurmctld, with its database, in a container that has no network."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from slurmbed.api.rehearsal.bench import Bench
from slurmbed.api.rehearsal.effects import setup
from slurmbed.api.rehearsal.effects.reading import Reading, read
from slurmbed.api.rehearsal.effects.requests import Answer, Request, read_answer
from slurmbed.api.rehearsal.staging import Wishes
from slurmbed.base.errors import SlurmbedError
from slurmbed.model.site import model
from slurmbed.model.site.database import Database
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.layout import Layout
from slurmbed.model.site.reader import Site
from slurmbed_images.protocol import LIB

_POLICIES = {"jobsubmitplugins": "job_submit.lua", "clifilterplugins": "cli_filter.lua"}
_INSIDE = files(__package__) / "inside"


class Unanswered(SlurmbedError):
    """The controller did not start, or stopped answering."""


@dataclass(frozen=True)
class Side:
    """`written` is a site as its folder has it, and `running` is what Slurm would start with."""

    written: Site
    running: Site
    wishes: Wishes

    @property
    def policies(self) -> list[str]:
        """The names of the Lua scripts that see each request."""
        site = self.running
        named = (name for key, name in _POLICIES.items() if "lua" in site.value(key).lower())
        return [name for name in named if site.folder.has(name)]


class Controller:
    def __init__(self, side: Side, bench: Bench) -> None:
        self.side, self._bench = side, bench
        self._contained = model.contain(side.running, side.wishes.site)
        self.answers: dict[Request, Answer] = {}
        # What the site's Lua has noted: see watch.lua.
        self.notes: list[str] = []

    def survey(self, groups: Sequence[str]) -> Reading:
        """Load the site's exports, and return how Slurm reads all that it was given."""
        site, contained = setup.for_survey(self._contained.site), self._contained
        order: dict[str, Any] = {"accounting": site.has_accounting, "users": {"nobody": groups}}
        editor = Editor(site)
        if site.has_accounting:
            database = Database(editor, Layout(site), self.side.wishes.site)
            stages = database.options("", [])
            # The model's own users would pass for the site's.
            for stage in ("before", "after"):
                order[stage] = [each for each in stages[stage] if each[:2] != ["add", "user"]]
            order["before"].insert(0, ["add", "cluster", site.value("clustername")])
            order["users"] |= dict.fromkeys(database.users, ())
        sent = {**contained.files, **editor.files, **setup.files(site)}
        for each in _INSIDE.iterdir():
            if each.name.endswith(".py"):
                sent[f"{setup.HOME}/inside/{each.name}"] = each.read_bytes()
        return read(self._step("survey", order, sent), self.side.written, site)

    def open(self, users: Mapping[str, Sequence[str]], commands: Sequence[Sequence[str]]) -> None:
        """Make these users with their groups, run these sacctmgr commands, and take requests."""
        sent = setup.files(setup.for_requests(self._contained.site))
        for name in self.side.policies:
            sent[name] = (_INSIDE / "watch.lua").read_bytes()
            sent[f"{setup.HOME}/lua/{name}"] = self.side.running.folder.read(name)
        self._step("open", {"users": users, "commands": commands}, sent)

    def send(self, requests: Sequence[Request]) -> list[Answer]:
        """Return the answers, and keep the first that each request got."""
        result = self._step("send", {"requests": [each.order() for each in requests]}, {})
        answers = [read_answer(each) for each in result["answers"]]
        self.answers = dict(zip(requests, answers, strict=False)) | self.answers
        self.notes = result["notes"]
        if len(answers) < len(requests):
            raise Unanswered("the site's Lua does not end, so no more requests were sent")
        return answers

    def _step(self, step: str, order: Mapping[str, Any], sent: Mapping[str, bytes]) -> Any:
        sent = {**sent, f"{setup.HOME}/order.json": json.dumps({"step": step, **order}).encode()}
        argv = ["env", f"PYTHONPATH={setup.HOME}", f"{LIB}/bin/python3", "-BSm", "inside"]
        reply = json.loads(self._bench.run(sent, *argv))
        if "failure" in reply:
            raise Unanswered(reply["failure"])
        return reply["result"]
