"""One release's copy of the site's data, in a lone controller."""

import base64
import itertools
from collections.abc import Iterable, Iterator
from functools import partial

from slurmbed.model.release import Release
from slurmbed.model.site import model
from slurmbed.sites.controller import overrides
from slurmbed.sites.controller.agent.processes import run
from slurmbed.sites.controller.container import LoneController, StepFailed
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.rehearse.real_data.inside import steps
from slurmbed.sites.rehearse.real_data.sql_dump import SqlDump
from slurmbed.sites.rehearse.real_data.state_folder import StateFolder
from slurmbed.sites.rehearse.real_data.views import Records, View

_PIECE = 4 << 20
_NEVER = 2**31 - 1


class DataCopy:
    def __init__(self, side: SiteUnderTest, lone: LoneController) -> None:
        self.lone = lone
        self.has_accounting = side.running.has_accounting
        contained = model.contain(side.running, side.run_options.site)
        lone.write(contained.files | overrides.files(overrides.for_saved_state(contained.site)))

    def load(self, dump: SqlDump) -> None:
        """Start MariaDB, and load the dump. Raise UnusableSite if it does not take it."""
        self.lone.call(steps.start_mariadb)
        try:
            for piece in itertools.chain(_pieces(dump.statements()), [""]):
                self.lone.call(steps.load, piece)
        except StepFailed as error:
            raise dump.refusal(f"MariaDB cannot load the dump: {error}") from None
        # slurmdbd's routines get the database's collation, and compare with the tables' text.
        [[collation]] = self._query(
            "select table_collation from information_schema.tables "
            "where table_schema = database() and table_name = 'user_table'"
        )
        self._query(f"alter database collate {collation}")
        # slurmdbd would call each cluster's controller, and add the usage since the dump was made.
        self._query("update cluster_table set control_host = '', control_port = 0")
        for cluster in dump.clusters:
            table = _quoted(f"{cluster}_last_ran_table")
            self._query(
                f"delete from {table}; insert into {table} values {(_NEVER, _NEVER, _NEVER)}"
            )

    def add_users(self, cluster: str) -> None:
        """Give the users of a cluster's jobs their Unix accounts, by which slurmctld knows them."""
        jobs, associations = (_quoted(f"{cluster}_{name}_table") for name in ("job", "assoc"))
        rows = self._query(
            f"select user, id_user, max(id_group) from {jobs} join {associations} using (id_assoc) "
            "group by user, id_user order by max(time_submit)"
        )
        users = {name: (int(uid), int(gid)) for name, uid, gid in rows if ":" not in name}
        self.lone.call(steps.add_users, users)

    def schema(self) -> int:
        """Return the number that slurmdbd raises when it rewrites the data."""
        return int(self._query("select coalesce(max(version), 0) from convert_version_table")[0][0])

    def newest_controller(self) -> Release | None:
        [[protocol]] = self._query(
            "select coalesce(max(rpc_version), 0) from cluster_table where deleted = 0"
        )
        return Release.of_protocol(int(protocol)) if int(protocol) else None

    def job_ids(self, cluster: str) -> list[int]:
        table = _quoted(f"{cluster}_job_table")
        return [
            int(row[0]) for row in self._query(f"select distinct id_job from {table} order by 1")
        ]

    def table_sizes(self) -> Records:
        names = [row[0] for row in self._query("show tables")]
        counts = self._query("".join(f"select count(*) from {_quoted(name)};" for name in names))
        return {name: {"number of rows": row[0]} for name, row in zip(names, counts, strict=True)}

    def start_slurmdbd(self) -> float:
        return self.lone.call(steps.start_slurmdbd)

    def start_slurmctld(self, state: StateFolder) -> float:
        for path in state.files:
            with path.open("rb") as file:
                for piece in _pieces(iter(partial(file.read, _PIECE), b"")):
                    self.lone.call(steps.add_to_state, path.name, piece)
        return self.lone.call(steps.start_slurmctld, state.job_folders, state.saved)

    def show(self, view: View) -> Records:
        return view.read(self.lone.call(run, *view.argv))

    def _query(self, sql: str) -> list[list[str]]:
        return self.lone.call(steps.query, sql)


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _pieces(parts: Iterable[bytes]) -> Iterator[str]:
    """Yield the same bytes in base64, a few megabytes at a time."""
    piece = bytearray()
    for part in parts:
        piece += part
        if len(piece) >= _PIECE:
            yield base64.b64encode(piece).decode()
            piece.clear()
    if piece:
        yield base64.b64encode(piece).decode()
