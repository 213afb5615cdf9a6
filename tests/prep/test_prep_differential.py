"""The same site scripts, run by Slurm itself and by `script` in a stack."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from slurmbed import Cluster
from slurmbed.base.waiting import NotYet, wait_for

SCRIPT = (Path(__file__).parent / "site_script.sh").read_bytes()
NAMES = "d/prolog-1 d/prolog-2 d/prolog-x prolog-last epilog-1 epilog-2 ctld-prolog ctld-epilog"
FILES = {f"/opt/{name}": SCRIPT for name in [*NAMES.split(), "task-prolog", "task-epilog"]}
CONF = {
    "Prolog": ["/opt/d/prolog-[[:digit:]]", "/opt/prolog-last"],
    "Epilog": ["/opt/epilog-1", "/opt/epilog-2"],
    "PrologSlurmctld": "/opt/ctld-prolog",
    "EpilogSlurmctld": "/opt/ctld-epilog",
    "TaskProlog": "/opt/task-prolog",
    "TaskEpilog": "/opt/task-epilog",
    # A requeued job waits this long, and so stays as the failure left it.
    "AuthInfo": "cred_expire=600",
}
IDLE_PLUGIN = b"from slurmbed_runtime.prep import PrEp\nclass Idle(PrEp): pass"
JOB = "#!/bin/sh\nprintenv SPACED TWICE NO_VALUE INDENTED DOOMED LAST SLURM_SCRIPT_CONTEXT\ntrue"
VARYING = re.compile(r"(?m)^(SSH_\w+|SLURM\w+_(TIME|PID|SLUID))=.*")


@contextmanager
def stock_and_stacked(slurm, build, timeout):
    conf = CONF | {"PrologEpilogTimeout": timeout}
    if not build.release.runs_several_scripts:
        conf |= {key: CONF[key][0] for key in ("Prolog", "Epilog")}
    stacked = {"conf": conf | {"PrEpPlugins": "idle,script"}, "plugins": {"idle": IDLE_PLUGIN}}
    with ExitStack() as stack:
        yield [
            stack.enter_context(Cluster(1, slurm=slurm, files=FILES, **options))
            for options in ({"conf": conf}, stacked)
        ]


@pytest.fixture(scope="module")
def pair(slurm, build):
    with stock_and_stacked(slurm, build, 6) as clusters:
        yield clusters


def until(what, condition):
    wait_for(what, lambda: None if condition() else NotYet("not so"), 120)


def observe(cluster, comment):
    cluster.run("rm -rf /home/calls && mkdir -m 777 /home/calls", user="root", check=True)
    job = cluster.sbatch(JOB, f"--comment={comment}", f"--export=ALL,DOOMED=1,COMMENT={comment}")

    def shown():
        fields = "State,RestartCnt,PriorityLong"
        return cluster.run(f"squeue -h -t all -j {job.id} -O {fields}", check=True).stdout.split()

    def settled():
        state, restarts, _ = shown()
        waits = (state, restarts) == ("PENDING", "0")
        return not waits and state not in ("CONFIGURING", "RUNNING", "COMPLETING")

    until("the job to settle", settled)
    until("no sleeper", lambda: cluster.run("pgrep -f '^/bin/sleep 600'", on="n1").returncode)
    node, (_, restarts, priority) = cluster.node("n1"), shown()
    files = cluster.run("cd /home/calls && tail -vn+1 *", check=True).stdout
    sections = re.split(r"\n?==> (.*) <==\n", VARYING.sub(r"\1", files))[1:]
    seen = {
        "state": job.state,
        "exit_code": job.exit_code,
        "requeued": restarts != "0",
        "held": job.state == "PENDING" and priority == "0",
        "drained": node.reason if "DRAIN" in node.state else None,
        "output": cluster.run(["cat", f"slurm-{job.id}.out"]).stdout,
        **dict(zip(sections[::2], map(str.splitlines, sections[1::2]), strict=True)),
    }
    if seen["state"] == "PENDING":
        job.cancel()
    if seen["drained"]:
        node.resume()
    return seen


def outcome(pair, comment):
    """Return what both clusters made of the job, which must be the same."""
    with ThreadPoolExecutor() as pool:
        stock, stacked = pool.map(lambda cluster: observe(cluster, comment), pair)
    for seen in (stock, stacked):
        seen["output"] = re.sub(r"\[\d{4}-[^]]*\] ?", "", seen["output"])
        # 22.05 reports the exit status of a prolog, which is 0 for one that it has killed itself.
        seen["output"] = re.sub(r"(?<=Error running slurm prolog: )(0|15)\b", "", seen["output"])
    assert stacked == stock
    return stock


def ran(seen, context):
    return [line.split()[0] for line in seen.get(context, [])]


def test_order_environment_and_the_task_prologs_output(pair, build):
    several = build.release.runs_several_scripts
    seen = outcome(pair, "prolog-2 lingers")
    assert seen["state"] == "COMPLETED"
    assert ran(seen, "prolog_slurmd") == ["prolog-2", "prolog-1", *["prolog-last"] * several]
    assert ran(seen, "epilog_slurmd") == ["epilog-1", *["epilog-2"] * several]
    assert len([name for name in seen if name.startswith("env.")]) == (9 if several else 7)
    assert "SLURM_JOB_EXIT_CODE2=0:0" in seen["env.epilog-1"]
    assert seen["output"].splitlines() == [
        "from stdout",
        "from stderr",
        ' "kept $AS is" ',
        "a=2",
        "unfinished",
        "prolog_task",
    ]

    stock, stacked = pair
    assert stock.calls() == []
    assert "/opt/task-prolog" in stock.run("scontrol show config").stdout
    assert [call.runtime for call in stacked.calls()[-6:]] == ["prep/script"] * 6


HELD = {"state": "PENDING", "held": True, "drained": "Prolog error"}
REQUEUED = {"state": "PENDING", "requeued": True, "held": False, "drained": None}
UNHARMED = {"state": "COMPLETED", "drained": None}


@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        ("prolog-1 fails", HELD),
        ("prolog-1 hangs", HELD),
        ("epilog-1 dies", {"state": "COMPLETED", "drained": "Epilog error"}),
        ("ctld-prolog fails", REQUEUED),
        ("ctld-prolog dies", UNHARMED),
        ("task-prolog fails", {"state": "FAILED", "exit_code": 5, "drained": None}),
        ("task-epilog fails", UNHARMED),
        pytest.param("ctld-prolog hangs", REQUEUED, marks=pytest.mark.slow),
        pytest.param("ctld-epilog hangs", UNHARMED, marks=pytest.mark.slow),
        pytest.param("epilog-1 hangs", {"drained": "Epilog error"}, marks=pytest.mark.slow),
    ],
)
def test_a_failure(pair, comment, expected):
    seen = outcome(pair, comment)
    assert {key: seen[key] for key in expected} == expected


def test_a_pattern_without_a_match_runs_no_script(pair, build):
    if not build.release.runs_several_scripts:
        pytest.skip(f"Slurm {build} takes one pattern")

    def rename(old, new):
        for cluster in pair:
            cluster.run(["mv", f"/opt/{old}", f"/opt/{new}"], on="n1", user="root", check=True)

    rename("prolog-last", "away")
    try:
        seen = outcome(pair, "none")
    finally:
        rename("away", "prolog-last")
    assert (seen["drained"], ran(seen, "prolog_slurmd")) == ("Prolog error", [])


@pytest.mark.slow
def test_each_script_has_the_whole_timeout(slurm, build):
    with stock_and_stacked(slurm, build, 22) as clusters:
        assert outcome(clusters, "all dawdle")["drained"] is None
