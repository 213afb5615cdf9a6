"""A side's controller as the target of requests."""

from collections.abc import Sequence
from dataclasses import asdict
from importlib import resources
from string import Template

from slurmbed.sites.controller import overrides
from slurmbed.sites.controller.agent import sender
from slurmbed.sites.controller.agent.places import LUA_NOTES, SITE_LUA, UNFILTERED
from slurmbed.sites.controller.client import SiteController
from slurmbed.sites.controller.container import LoneController, StepFailed
from slurmbed.sites.controller.reservations import is_passing
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.rehearse.requests.requests import Answer, JobRequest, read_answer
from slurmbed_images.protocol import CONF_DIR

# So many go in one step, after which Ctrl-C is heard.
BATCH = 200


class Target(SiteController):
    def __init__(self, side: SiteUnderTest, lone: LoneController) -> None:
        super().__init__(side, lone)
        # The first answer that each request got.
        self.answers: dict[JobRequest, Answer] = {}
        # The same for those that stand for a capture's jobs.
        self.of_jobs: dict[JobRequest, Answer] = {}
        # What watch.lua has noted of the site's Lua.
        self.notes: list[str] = []
        self._passing = False

    def start(self, *, passing: bool = False) -> None:
        """Start slurmctld, with watch.lua in the place of each of the site's policies."""
        files = overrides.files(overrides.for_requests(self.site))
        template = Template((resources.files(__package__) / "watch.lua").read_text())
        watcher = template.safe_substitute(
            kept=SITE_LUA, notes=LUA_NOTES, home=CONF_DIR, unfiltered=UNFILTERED
        )
        for name in self.side.policies:
            files[name] = watcher.encode()
            files[f"{SITE_LUA}/{name}"] = self.side.running.folder.read(name)
        self.lone.write(files)
        self._begin(passing)

    def meet(self, *, passing: bool) -> None:
        """Restart slurmctld, if need be, with or without the `passing` reservations."""
        if passing != self._passing and any(map(is_passing, self.reservations)):
            self.lone.call(sender.stop)
            self._begin(passing)

    def _begin(self, passing: bool) -> None:
        self._passing = passing
        if self.reservations:
            self.reserve(passing=passing)
        self.lone.call(sender.start, bool(self.reservations))

    def send(self, requests: Sequence[JobRequest], *, of_jobs: bool = False) -> list[Answer]:
        raw, self.notes = self.lone.call(sender.send, list(map(asdict, requests)))
        answers = list(map(read_answer, raw))
        kept = self.of_jobs if of_jobs else self.answers
        for request, answer in zip(requests, answers, strict=False):
            kept.setdefault(request, answer)
        if len(answers) < len(requests):
            why = "the site's Lua does not end, so no more requests were sent"
            raise StepFailed(self.lone, why, of_site=True)
        return answers
