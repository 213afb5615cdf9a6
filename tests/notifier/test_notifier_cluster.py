"""A real job's events, at real subscribers."""

import pytest

from slurmbed import Cluster, SlurmbedError

CLIENTS = ["sock:submit:10000:munge", "sock:controller:10001:none"]
# Half of this caps the wait for `init` and `exit`, which a busy machine must not reach.
PATIENT = {"MessageTimeout": 60}
SIZES = "ncpus nnodes local_tasks total_tasks"
TASK = "job_id step_id task_id task_global_id task_pid nodeid"
SHAPES = {
    "init": ("slurm_job_data", f"job_id nodeid uid gid {SIZES}"),
    "step_init": (
        "slurm_step_data",
        f"subscriber_data job_name job_user job_id nodeid step_id alloc_mb {SIZES}",
    ),
    "task_init_priv": ("slurm_task_data", f"{TASK} uid gid {SIZES}"),
    "task_exit": ("slurm_task_data", f"{TASK} task_exit_status"),
    "step_exit": ("slurm_step_data", "job_id nodeid step_id"),
    "exit": ("slurm_job_data", "job_id nodeid"),
}


def submit(cluster, script, *options, **variables):
    words = [f"{name}={value}" for name, value in variables.items()]
    argv = ["env", *words, "sbatch", "--parsable", *options]
    return int(cluster.run(argv, input=f"#!/bin/sh\n{script}", check=True).stdout)


def names(events, node):
    return [event["event"] for event in events if event["context"].startswith(f"{node}(")]


@pytest.mark.slurm_cluster(
    nodes=2, notifier={"client": CLIENTS, "stream": "jobs", "timeout": 60}, conf=PATIENT
)
def test_a_two_node_job_on_two_subscribers_by_workflow(slurm_cluster):
    cluster, name = slurm_cluster, 'a "b" \\ é'
    step = "srun sh -c 'echo $SLURM_PROCID $$; exit $SLURM_PROCID'"
    options = ("-N2", "--ntasks-per-node=2", "--mem=100M", "-J", name)
    tag = '{"job_tag": "nightly"}'
    wide = submit(cluster, step, *options, WORKFLOW_ID="alpha", SUBSCRIBER_DATA=tag)
    others = [submit(cluster, "true", WORKFLOW_ID=each) for each in ("alpha", "beta")]
    stray = submit(cluster, "true")
    lines = cluster.job(wide).wait().output.splitlines()
    pids = dict(line.split() for line in lines if line[0].isdigit())

    for subscriber in (cluster.subscriber("submit"), cluster.subscriber(port=10001)):
        for job in (wide, *others, stray):
            subscriber.wait(job)
        workflows = subscriber.workflows()
        assert {key: {each["data"]["job_id"] for each in workflows[key]} for key in workflows} == {
            "alpha": {wide, others[0]},
            "beta": {others[1]},
            None: {stray},
        }
        assert [each["event"] for each in workflows["beta"]] == ["init", "exit"]

        events = subscriber.events(wide)
        for node in ("n1", "n2"):
            tasks = ["task_init_priv"] * 2 + ["task_exit"] * 2
            seen = names(events, node)
            assert seen[:2] + seen[-2:] == ["init", "step_init", "step_exit", "exit"]
            assert sorted(seen[2:-2]) == sorted(tasks)
        for event in events:
            schema, fields = SHAPES[event["event"]]
            assert list(event) == ["schema", "event", "timestamp", "context", "data"]
            assert event["schema"] == schema
            assert list(event["data"]) == [*fields.split(), "workflow_id"]
            if event["event"] == "step_init":
                assert (event["data"]["alloc_mb"], event["data"]["ncpus"]) == (100, 2)

        rows = subscriber.jobs(wide)
        assert [row.node for row in rows] == ["n1", "n2"]
        for row in rows:
            assert (row.job_state, row.user, row.job_uid) == ("complete", "user1", 1001)
            assert (row.job_name, row.job_tag, row.workflow_id) == (name, "nightly", "alpha")
            assert (row.node_count, row.task_count, row.job_size) == (2, 2, 4)
        tasks = [task for row in rows for task in row.tasks.values()]
        assert [(task.task_rank, task.task_pid, task.task_exit_status) for task in tasks] == [
            (rank, int(pids[str(rank)]), rank << 8) for rank in range(4)
        ]

    traced = [call for call in cluster.calls() if call.id == str(stray)]
    assert [(call.runtime, call.hook, call.error) for call in traced] == [
        ("spank/slurm_notifier", hook, None) for hook in ("init", "exit")
    ]
    with pytest.raises(SlurmbedError, match="controller:10001, submit:10000"):
        cluster.subscriber()


@pytest.mark.parametrize(
    ("timeout", "conf", "step_waits"),
    [
        # A step skips the client for as long as it has waited, which is far longer than it lasts.
        (20, {}, 20),
        # So long that Slurm would give up on the prolog, and drain the node.
        pytest.param(600, {"PrologEpilogTimeout": 20}, 30, marks=pytest.mark.slow),
    ],
)
def test_dead_and_silent_subscribers_fail_no_job(slurm, timeout, conf, step_waits):
    silent, dead = "sock:submit:10000:munge", "sock:submit:10002:none"
    notifier = {"client": [silent, dead], "external": dead, "timeout": timeout}
    with Cluster(1, slurm=slurm, notifier=notifier, conf=conf) as cluster:
        stop = "kill -STOP $(cat /var/lib/slurmbed/hosts/submit/subscriber.pid)"
        cluster.run(stop, user="root", check=True)
        job = cluster.sbatch("#!/bin/sh\nsrun -n2 echo ran", "-n2").wait(timeout=300)
        assert (job.state, job.output) == ("COMPLETED", "ran\nran\n")
        assert "DRAIN" not in cluster.node("n1").state

        # The prolog, the step and the epilog are a process each, whose first event waits.
        skipped = "skipped, as it has just timed out"
        expected = [
            ("init", "timed out after 5 s"),
            ("step_init", f"timed out after {step_waits} s"),
            *[("task_init_priv", skipped)] * 2,
            *[("task_exit", skipped)] * 2,
            ("step_exit", skipped),
            ("exit", "timed out after 5 s"),
        ]
        refused = f"{dead}: Connection refused"
        seen = [(call.hook, call.result, set(call.error.splitlines())) for call in cluster.calls()]
        assert seen == [(hook, 0, {refused, f"{silent}: {reason}"}) for hook, reason in expected]


@pytest.mark.slurm_cluster(
    nodes=2,
    notifier="user_debug timeout=60 client=sock:localhost",
    conf={"SlurmdParameters": "contain_spank", "PrologFlags": "Alloc", **PATIENT},
)
def test_a_subscriber_on_each_node_with_user_debug_and_contain_spank(slurm_cluster):
    done = slurm_cluster.run("WORKFLOW_ID=w salloc -N2 srun printenv SLURM_JOB_ID", check=True)
    job = int(done.stdout.split()[0])
    for node in slurm_cluster.nodes:
        events = slurm_cluster.subscriber(node).wait(job).workflows()["w"]
        assert len(events) == 6
        assert names(events, node) == list(SHAPES)
    for event in ("step_init", "task_init_priv"):
        assert done.stderr.count(f"[{event}] sock:localhost:411:munge: acknowledged") == 2
