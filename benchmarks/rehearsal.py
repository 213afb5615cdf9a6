"""Rehearsing a change to a large site, beside a plain rehearsal of that site."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import site_jobs
from measure import Row, medians, ratio, timed
from slurmbed import rehearse

PARTITIONS, NODES_EACH, ACCOUNTS, USERS_EACH = 20, 250, 100, 20
PAST_JOBS, QUEUED_JOBS = 100_000, 4000

_SETTINGS = """\
ClusterName=large
SlurmctldHost=ctl
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=2000
GresTypes=gpu
PriorityType=priority/multifactor
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=db
AccountingStorageEnforce=associations,limits,qos
AccountingStorageTRES=gres/gpu
"""


def change(slurm: str, rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        old, new = write_site(Path(folder, "old"), 7), write_site(Path(folder, "new"), 5)
        own = {"accounts": new / "accounts.cfg", "qos": new / "qos.txt"}
        earlier = {"old_accounts": old / "accounts.cfg", "old_qos": old / "qos.txt"}

        # With its Lua, the reference would be sent requests too.
        bare = write_site(Path(folder, "bare"), 5, lua=False)

        def plain() -> None:
            report = rehearse(bare, slurm=slurm, **own)
            assert report.ready and not report.requests

        def against() -> None:
            report = rehearse(new, slurm=slurm, against=old, **own, **earlier)
            assert {cause.kind for cause in report.causes} == {"loss"} and report.behaviour

        ours, reference = medians(min(rounds, 3), lambda: timed(against), lambda: timed(plain))
    name = "`rehearse --against`: 5,000 nodes, 20 partitions, 2,000 users"
    yield ratio(name, ours, reference, "without requests", 4)


def stranding(slurm: str, rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        new = write_site(Path(folder, "new"), 5)
        own = {"accounts": new / "accounts.cfg", "qos": new / "qos.txt"}
        busy = write_capture(Path(folder, "busy"), PAST_JOBS, QUEUED_JOBS)
        idle = write_capture(Path(folder, "idle"), 0, 0)

        def with_jobs() -> None:
            report = rehearse(new, slurm=slurm, against=busy, **own)
            assert report.stranded and report.captured_jobs and not report.captured_jobs.not_known

        def without() -> None:
            report = rehearse(new, slurm=slurm, against=idle, **own)
            assert report.behaviour and not report.stranded

        ours, reference = medians(min(rounds, 3), lambda: timed(with_jobs), lambda: timed(without))
    name = "`rehearse --against` a capture of that site, with 100,000 jobs and 4,000 in the queue"
    yield ratio(name, ours, reference, "without jobs", 1.5)


def write_capture(folder: Path, past: int, queued: int) -> Path:
    """Write a capture of the old site."""
    folder.mkdir()
    site = write_site(folder / "slurm", 7)
    for name in ("accounts.cfg", "qos.txt"):
        (site / name).rename(folder / name)
    jobs = site_jobs.jobs(PARTITIONS, ACCOUNTS, USERS_EACH)
    head = ["version = 1", 'cluster = "large"', 'release = "24.11.5"', f"time = {site_jobs.NOW}"]
    head += [
        "days = 30",
        'user = "root"',
        'folder = "/etc/slurm"',
        'timezone = ""',
        "utc_offset = 0",
    ]
    files = {"capture.toml": head, "unread.txt": ["Cause|Name|Detail"]}
    files |= {"groups.txt": ["Group|GID|Members"], "reservations.txt": []}
    files["jobs.txt"] = [*site_jobs.history(jobs, past)]
    files["queue.txt"] = [*site_jobs.queue(jobs, past + 1, queued)]
    for name, lines in files.items():
        (folder / name).write_text("\n".join([*lines, ""]))
    return folder


def write_site(folder: Path, days: int, *, lua: bool = True) -> Path:
    """Write a site in which `days` is the limit of every other partition, and of one QOS."""
    conf, gres = [_SETTINGS, "JobSubmitPlugins=lua" if lua else ""], []
    for number in range(PARTITIONS):
        nodes = f"r{number:02}n[001-{NODES_EACH}]"
        gpus = " Gres=gpu:4" if number % 5 == 4 else ""
        gres += [f"NodeName={nodes} Name=gpu File=/dev/nvidia[0-3]"] if gpus else []
        conf.append(f"NodeName={nodes} CPUs={32 << number % 3} RealMemory=256000{gpus}")
        limits = f"MaxTime={days if number % 2 else 2}-0 MaxNodes={50 + 10 * number}"
        conf.append(f"PartitionName=p{number} Nodes={nodes} {limits} Default={_yes(not number)}")
    dump = ["Cluster - 'large':QOS='normal'", "Parent - 'root'"]
    for number in range(ACCOUNTS):
        limits = f"GrpTRES=cpu={1000 * (1 + number % 4)}:MaxJobs={100 * (1 + number % 2)}"
        dump.append(
            f"Account - 'a{number}':Fairshare={1 + number}:{limits}:QOS='normal,long,debug'"
        )
    for number in range(ACCOUNTS):
        dump.append(f"Parent - 'a{number}'")
        dump += [f"User - 'u{number}x{n}':DefaultAccount='a{number}'" for n in range(USERS_EACH)]
    qos = ["Name|MaxWall|MaxTRESPU", "normal||", f"long|{days}-00:00:00|node=64", "debug|30|node=2"]
    files = {"slurm.conf": conf, "gres.conf": gres, "accounts.cfg": dump, "qos.txt": qos}
    folder.mkdir()
    for name, lines in files.items():
        (folder / name).write_text("\n".join([*lines, ""]))
    (folder / "job_submit.lua").write_bytes(Path(__file__).with_name("job_submit.lua").read_bytes())
    return folder


def _yes(holds: bool) -> str:
    return "YES" if holds else "NO"
