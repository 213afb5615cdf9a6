"""One side's real slurmctld, with its database, in a container that has no network."""

import json
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

from slurmbed.base.errors import SlurmbedError
from slurmbed.model.site import model
from slurmbed.model.site.database import Database
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.layout import Layout
from slurmbed.sites.controller import overrides
from slurmbed.sites.controller.container import LoneController
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.controller.state import SlurmState, read
from slurmbed.sites.rehearse.requests.requests import Answer, JobRequest, read_answer

INSIDE = f"{__package__}.agent"


class Unanswered(SlurmbedError):
    """A side's controller did not start, or stopped answering."""

    def __init__(self, side: SiteUnderTest, why: str) -> None:
        super().__init__(why)
        self.side = side


class Controller:
    def __init__(self, side: SiteUnderTest, bench: LoneController) -> None:
        self.side, self._bench = side, bench
        self._contained = model.contain(side.running, side.run_options.site)
        self._editor = Editor(site := self._contained.site)
        layout = Layout(site)
        self._database = (
            Database(self._editor, layout, side.run_options.site) if site.has_accounting else None
        )
        self.users = self._database.users if self._database else []
        self.groups = [g for each in layout.partitions.values() for g in each.items("allowgroups")]
        self.answers: dict[JobRequest, Answer] = {}
        # What the site's Lua has noted: see watch.lua.
        self.notes: list[str] = []

    def survey(self, users: Sequence[str], groups: Sequence[str]) -> SlurmState:
        """Make these Unix accounts, load the site's exports, and return how Slurm reads it all."""
        site, contained = overrides.for_survey(self._contained.site), self._contained
        order: dict[str, Any] = {"users": {"nobody": groups, **dict.fromkeys(users, ())}}
        if self._database:
            stages = self._database.options("", [])
            # The model's own users would pass for the site's.
            for stage in ("before", "after"):
                order[stage] = [each for each in stages[stage] if each[:2] != ["add", "user"]]
            order["before"].insert(0, ["add", "cluster", site.value("clustername")])
        sent = {**contained.files, **self._editor.files, **overrides.files(site)}
        # The first attempt starts munged.
        self._bench.attempt({}, "^$", "true")
        return read(self._step("survey", order, sent), self.side.written, site)

    def open(self, users: Mapping[str, Sequence[str]], commands: Sequence[Sequence[str]]) -> None:
        """Make these users with their groups, run these sacctmgr commands, and take requests."""
        sent = overrides.files(overrides.for_requests(self._contained.site))
        for name in self.side.policies:
            sent[name] = (files(INSIDE) / "watch.lua").read_bytes()
            sent[f"{overrides.HOME}/lua/{name}"] = self.side.running.folder.read(name)
        self._step("open", {"users": users, "commands": commands}, sent)

    def send(self, requests: Sequence[JobRequest]) -> list[Answer]:
        """Return the answers, and keep the first that each request got."""
        result = self._step("send", {"requests": [each.order() for each in requests]}, {})
        answers = [read_answer(each) for each in result["answers"]]
        self.answers = dict(zip(requests, answers, strict=False)) | self.answers
        self.notes = result["notes"]
        if len(answers) < len(requests):
            raise Unanswered(
                self.side, "the site's Lua does not end, so no more requests were sent"
            )
        return answers

    def _step(self, step: str, order: Mapping[str, Any], sent: Mapping[str, bytes]) -> Any:
        sent = {
            **sent,
            f"{overrides.HOME}/order.json": json.dumps({"step": step, **order}).encode(),
        }
        reply = self._bench.drive(sent, [INSIDE])
        if "failure" in reply:
            raise Unanswered(self.side, reply["failure"])
        return reply["result"]


Side = SiteUnderTest
