"""Reading a mysqldump, and comparing records before and after an upgrade."""

import gzip
import os
import struct
from unittest.mock import Mock

import pytest

from slurmbed import SpecError, rehearse
from slurmbed.model.release import Release
from slurmbed.sites.controller.container import StepFailed
from slurmbed.sites.rehearse.real_data import convert, sql_dump, state_folder, views
from slurmbed.sites.rehearse.real_data.record_diff import RecordDiff

TABLES = "acct_table cluster_table convert_version_table qos_table user_table c_job_table"
SLURMS = "".join(
    f"DROP TABLE IF EXISTS `{name}`;\nCREATE TABLE `{name}` (\n  `a` text\n) ENGINE=InnoDB;\n"
    for name in TABLES.split()
)
ROWS = "INSERT INTO `c_job_table` VALUES\n('USE `x`; utf8mb4_0900_ai_ci'),\n('-- a;');\n"
BEGIN = "/*!40101 SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='NO_AUTO_VALUE_ON_ZERO' */;\n"
END = "/*!40101 SET SQL_MODE=@OLD_SQL_MODE */;\n\n-- Dump completed\n"
ROUTINE = "DELIMITER ;;\nCREATE PROCEDURE p() begin\nset @a = 1;\nINSERT x;\nend ;;\nDELIMITER ;\n"
OTHER = "USE `wiki`;\nCREATE TABLE `user_table` (\n  `b` int\n);\nINSERT INTO `user_table` (1);\n"


def statements(tmp_path, text, name="db.sql", preferred=""):
    path = tmp_path / name
    path.write_bytes(gzip.compress(text.encode()) if name.endswith("GZ") else text.encode())
    return b"".join(sql_dump.read(path, "c", preferred).statements()).replace(b"\r", b"")


@pytest.mark.parametrize(
    "text",
    [
        f"/*M!999999\\- enable the sandbox mode */ \n-- a dump\n{BEGIN}{SLURMS}{ROWS}{END}",
        f"\ufeff-- a dump\n{BEGIN}{SLURMS}{ROWS}{END}".replace("\n", "\r\n"),
        f"{BEGIN}SET @@GLOBAL.GTID_PURGED='a:1,\nb:2';\n{SLURMS}{ROWS}{ROUTINE}{END}",
        f"{BEGIN}{OTHER}CREATE DATABASE `acct`;\nUSE `acct`;\n{SLURMS}{ROWS}{OTHER}{END}",
    ],
)
def test_each_kind_of_dump_gives_slurms_tables_alone(tmp_path, text):
    plain = statements(tmp_path, SLURMS + ROWS)
    assert plain.endswith(ROWS.encode()) and plain.count(b"CREATE TABLE") == 6
    assert statements(tmp_path, text) == statements(tmp_path, text, "DB.SQL.GZ") == plain


def test_mysqls_collation_becomes_one_that_mariadb_has(tmp_path):
    text = SLURMS.replace("InnoDB", "InnoDB COLLATE=utf8mb4_0900_ai_ci")
    assert statements(tmp_path, text).count(b"COLLATE=utf8mb4_general_ci") == 6


def test_of_two_databases_with_the_cluster_the_sites_own_is_taken(tmp_path):
    text = f"USE `old`;\n{SLURMS}USE `now`;\n{SLURMS}{ROWS}"
    assert ROWS.encode() in statements(tmp_path, text, preferred="now")
    assert ROWS.encode() not in statements(tmp_path, text, preferred="old")
    with pytest.raises(SpecError, match="several databases have the cluster c: old, now"):
        statements(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "name", "said"),
    [
        ("", "db.sql", "no mysqldump"),
        (BEGIN + SLURMS + ROWS, "db.sql", "cut short"),
        (SLURMS + ROWS[:-9], "db.sql", "cut short"),
        (SLURMS.replace("qos_", "x_"), "db.sql", "lacks the table qos_table"),
        (SLURMS, "db.sql.gz", "cannot be read: Not a gzipped file"),
    ],
)
def test_a_dump_that_is_not_whole_is_refused(tmp_path, text, name, said):
    with pytest.raises(SpecError, match=said):
        statements(tmp_path, text, name)


def test_a_pipe_is_refused_as_it_can_be_read_only_once(tmp_path):
    os.mkfifo(tmp_path / "db.sql")
    with pytest.raises(SpecError, match="must be a regular file"):
        sql_dump.read(tmp_path / "db.sql", "c")


def test_a_key_in_the_state_folder_is_not_opened(tmp_path, monkeypatch):
    header = struct.pack(">I17sHq", 17, b"PROTOCOL_VERSION", 38 << 8, 1)
    for name in ("job_state", "node_state"):
        (tmp_path / name).write_bytes(header)
    (tmp_path / "jwt_hs256.key").write_text("secret")
    monkeypatch.setattr(state_folder, "_start", start := Mock(return_value=header))
    files = state_folder.read(tmp_path, "c", Release(22, 5)).files
    assert [file.name for file in files] == ["job_state", "node_state"]
    assert tuple(call.args[0] for call in start.call_args_list) == files


@pytest.mark.parametrize("name", ["plain", "\nfirst", "two\n7", "a|b", ""])
def test_a_jobs_name_cannot_end_its_row(name):
    view = views.accounted_jobs("c", [1, 2])
    rest = [""] * (view.argv[-1].count(",") - 3)
    rows = ([job, "9", job, name, *rest, "\n"] for job in ("1", "1.batch", "2"))
    shown = view.read("".join(map("\x1f".join, rows)))
    assert [(job["JobID"], job["JobName"]) for job in shown.values()] == [
        ("1", name),
        ("1.batch", name),
        ("2", name),
    ]


def test_only_a_daemon_that_refuses_the_data_is_an_error_of_the_site(tmp_path):
    state = state_folder.StateFolder(tmp_path, (), (), 0)
    old, new = Mock(**{"show.return_value": {}}), Mock()
    upgrade = convert.DataUpgrade(convert.SiteData("c", Release(24, 11), None, state), old, new)
    new.start_slurmctld.side_effect = StepFailed(None, "waited 120 s")
    with pytest.raises(StepFailed):
        upgrade.state(state)
    new.start_slurmctld.side_effect = StepFailed(None, "fatal", of_site=True)
    upgrade.state(state)
    assert [finding.effect for finding in upgrade.result.findings] == ["dies"]


def test_data_needs_an_upgrade(tmp_path):
    with pytest.raises(SpecError, match="need upgrade"):
        rehearse(tmp_path, state=tmp_path)


@pytest.mark.parametrize(("version", "release"), [(37, "21.08"), (38, "22.05"), (39, "23.02")])
def test_a_protocol_names_its_release(version, release):
    assert str(Release.of_protocol(version << 8)) == release


def test_a_diff_names_what_differs_and_quotes_no_text_of_users():
    diff = RecordDiff("job", "db.sql")
    job = {"State": "COMPLETED", "JobName": "mine", "Gone": "1"}
    diff.add({"1": job}, {"1": {"State": "COMPLETED", "JobName": "mine", "Added": "1"}})
    assert (diff.check().outcome, [*diff.findings()]) == ("passed", [])
    diff.add({"2": job, "3": job}, {"3": {"State": "", "JobName": "m"}, "4": job})
    assert diff.check().outcome == "failed"
    assert [finding.message.removeprefix("after the upgrade, ") for finding in diff.findings()] == [
        "1 job lost, as: 2",
        "1 job with another State, as: 3 (COMPLETED -> unset)",
        "1 job with another JobName, as: 3",
    ]
