"""Load a site and its exports into a lone controller, and ask how Slurm reads them."""

import json
from collections.abc import Mapping, Sequence

from slurmbed.model.plan.restoring import reservation_commands
from slurmbed.model.release import Release
from slurmbed.model.site import model
from slurmbed.model.site.capture import read_capture
from slurmbed.model.site.capture_state import named_in, read_reservations
from slurmbed.model.site.database import Database
from slurmbed.model.site.editor import Editor
from slurmbed.sites.controller import overrides, people, reservations, state
from slurmbed.sites.controller.agent import daemons, reserving, system
from slurmbed.sites.controller.agent.processes import run
from slurmbed.sites.controller.container import LoneController, StepFailed
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed_images.top.host.python.slurmbed_accounts import PROGRAM, Unloaded


class SiteController:
    """One side's controller. `site` is its site without what cannot work in a container."""

    def __init__(self, side: SiteUnderTest, lone: LoneController) -> None:
        self.side, self.lone = side, lone
        options = side.run_options.site
        contained = model.contain(side.running, options)
        self.site = site = contained.site
        editor = Editor(site)
        database = Database(editor, options) if site.has_accounting else None
        self._before, self._after = database.commands([]) if database else ([], [])
        self._files = {**contained.files, **editor.files}
        # The dump's users and the partitions' groups, as far as Unix can have them.
        self.users = [user for user in database.users if ":" not in user] if database else []
        self.groups = list(filter(people.is_group, site.layout.named("allowgroups")))
        self.capture = capture = read_capture(options.capture) if options.capture else None
        self.reservations = read_reservations(capture) if capture else []
        # Those that this side cannot have whole, by name.
        self.unreserved: dict[str, reservations.Refusal] = {}
        self._version = ""
        # Why some limits are not given to sacctmgr, and the limits that it did not take.
        self.left_out = [change.message for change in editor.changes]
        self.losses: list[Unloaded] = []

    def read_state(self, users: Sequence[str], groups: Sequence[str]) -> state.SiteState:
        """Make these Unix accounts, load the site's exports, and return how Slurm reads it all.

        The database then keeps running, and slurmctld does not.
        """
        lone, site = self.lone, overrides.for_state(self.site)
        lone.write(self._files | overrides.files(site))
        self._add_unix(users, groups)
        if site.has_accounting:
            lone.call(daemons.start_database)
            self._load([["add", "cluster", site.value("clustername")], *self._before])
        shown = lone.call(daemons.ask_controller, state.OF_CONTROLLER)
        if site.has_accounting:
            self._load(self._after)
            shown |= {name: lone.call(run, *argv) for name, argv in state.OF_DATABASE.items()}
        read = state.read(shown, self.side.written, site)
        self._version = read.version
        return read

    def reserve(self, *, passing: bool) -> None:
        """Leave slurmctld a saved state with the capture's reservations, as `frozen` has them."""
        release, wanted = Release.parse(self._version), []
        # Slurm lets one overlap an earlier one only if its own flags allow that.
        for whole in sorted(self.reservations, key=reservations.may_overlap):
            possible, refusal = reservations.on_site(whole, self.site.layout)
            if refusal:
                self.unreserved[whole.name] = refusal
            for one in reservations.frozen(possible, passing=passing) if possible else ():
                wanted += [(whole.name, argv) for argv in reservation_commands([one], release, 0)]
        answers = self.lone.call(reserving.save, [argv for _, argv in wanted])
        for (name, _), said in zip(wanted, answers, strict=True):
            if said:
                self.unreserved.setdefault(name, reservations.Refusal("Slurm refuses it", said))

    def add_users(
        self, users: Mapping[str, Sequence[str]], commands: Sequence[Sequence[str]]
    ) -> None:
        """Make these Unix users with their groups, and run these sacctmgr commands."""
        self.lone.call(system.add_users, users)
        if commands:
            self._load(commands)

    def _add_unix(self, users: Sequence[str], groups: Sequence[str]) -> None:
        """Make users and groups, with the ids that a capture has: a policy may compare those."""
        found = (self.capture.users() or {}) if self.capture else {}
        named = (self.capture.groups() or {}) if self.capture else {}
        ids = {name: (user.uid, user.gid) for name, user in found.items()}
        gids = {name: group.gid for name, group in named.items()}
        # To Slurm, a group without members is none.
        members = {"nobody": [*dict.fromkeys([*groups, *gids])]}
        names = dict.fromkeys([*users, *named_in(self.reservations, "Users")], ())
        self.lone.call(system.add_users, {**names, **members}, ids, gids)

    def _load(self, commands: Sequence[Sequence[str]]) -> None:
        printed = self.lone.call(run, PROGRAM, stdin=json.dumps(commands))
        for fields in json.loads(printed):
            if not (loss := Unloaded(**fields)).key:
                raise StepFailed(self.lone, str(loss))
            self.losses.append(loss)
