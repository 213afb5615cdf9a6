"""The requests that a script is tried on: usual ones, and those at the values it compares with."""

from collections.abc import Iterator

from slurmbed.check.plugins import JOB_SUBMIT, Plugin
from slurmbed.check.protocol import HookCall, Value
from slurmbed.check.submit import fields, options
from slurmbed.check.submit.fields import MEM_PER_CPU, NO_VAL, Fields
from slurmbed.lua import EXISTING, Chunk, conditions

Calls = tuple[HookCall, ...]

_MOST_DERIVED = 120
_SCRIPT = "/home/user1/job.sh"
_USER: Fields = {"user_id": 1001, "user_name": "user1", "alloc_node": "submit"}
_ROOT: Fields = {"user_id": 0, "group_id": 0, "user_name": "root"}
_JOB: Fields = {
    **_USER,
    **{"group_id": 1001, "work_dir": "/home/user1", "argc": 1, "min_cpus": 1, "contiguous": 0},
    **{"mail_type": 0, "het_job_offset": NO_VAL, "pack_job_offset": NO_VAL},
}
_BATCH: Fields = {
    **_JOB,
    **{"name": "job.sh", "argv": (_SCRIPT,), "std_in": "/dev/null"},
    "script": "#!/bin/sh\nsrun hostname\n",
}
_TIMED: Fields = {**_BATCH, "time_limit": 30}
# The job that is modified.
PENDING: Fields = {
    **{name: value for name, value in _TIMED.items() if name in fields.JOB_REC},
    "user_name": None,
    **{"job_id": 1234, "het_job_offset": 0, "pack_job_offset": 0, "submit_time": 1_799_999_000},
    **{"partition": "batch", "min_mem_per_cpu": 2048, "pn_min_memory": MEM_PER_CPU + 2048},
    **dict.fromkeys(["gres_req", "tres_fmt_req_str"], "cpu=1,mem=2G,node=1,billing=1"),
    "tres_req_str": "1=1,2=2048,4=1,5=1",
}

# A command, the job_desc that it sends, and its options.
_USUAL: dict[str, tuple[Fields, Fields]] = {
    "sbatch job.sh": (_BATCH, {"argv": (_SCRIPT,)}),
    "srun hostname": ({**_JOB, "name": "hostname", "argv": ("hostname",)}, {"argv": ("hostname",)}),
    "salloc -N1 -n4 -c2 -t90 --mem=4G --exclusive bash": (
        {
            **_JOB,
            **{"name": "interactive", "argv": ("bash",), "min_nodes": 1, "max_nodes": 1},
            **{"num_tasks": 4, "cpus_per_task": 2, "min_cpus": 8, "pn_min_cpus": 2},
            **{"time_limit": 90, "min_mem_per_node": 4096, "pn_min_memory": 4096},
            **{"shared": 0, "oversubscribe": 0, "tres_per_task": "cpu=2"},
        },
        {
            **{"argv": ("bash",), "nodes": "1", "ntasks": "4", "cpus-per-task": "2"},
            **{"time": "01:30:00", "mem": "4G"},
            **{"exclusive": "exclusive", "oversubscribe": "exclusive"},
        },
    ),
    "sbatch -N16 -t7-0 -a0-99 --mem-per-cpu=2G --gres=gpu:2 job.sh": (
        {
            **_BATCH,
            **{"min_nodes": 16, "max_nodes": 16, "min_cpus": 16, "time_limit": 10080},
            **{"array_inx": "0-99", "min_mem_per_cpu": 2048, "pn_min_memory": MEM_PER_CPU + 2048},
            **{"gres": "gres/gpu:2", "tres_per_node": "gres/gpu:2"},
        },
        {
            **{"argv": (_SCRIPT,), "nodes": "16", "time": "7-00:00:00", "array": "0-99"},
            **{"mem-per-cpu": "2G", "gres": "gres/gpu:2"},
        },
    ),
    "sbatch -t30 -pbatch -Aphysics -qnormal -Cbig --comment=text job.sh": (
        {
            **_TIMED,
            **{"partition": "batch", "account": "physics", "qos": "normal"},
            **{"features": "big", "comment": "text"},
        },
        {
            **{"argv": (_SCRIPT,), "time": "00:30:00", "partition": "batch", "account": "physics"},
            **{"qos": "normal", "constraint": "big", "comment": "text"},
        },
    ),
}
_UPDATES: dict[str, Fields] = {
    "TimeLimit=60": {"time_limit": 60},
    "Partition=batch": {"partition": "batch"},
    "JobName=other": {"name": "other"},
}
# The bits of job_desc.bitflags that follow from other fields.
_BIT_IF_GIVEN = {"num_tasks": 14, "cpus_per_task": 15}
_BIT_IF_UNSET = {"account": 25, "partition": 26, "qos": 27, "wckey": 28}
_NOT_VARIED = {"argv", "type", "environment", "spank", "spank_job_env"}
_WHERE: Fields = {"chdir": "/home/user1"}


def sequences(plugin: Plugin, source: Chunk) -> Iterator[Calls]:
    """Yield the calls that Slurm makes for each request."""
    if plugin != JOB_SUBMIT:
        for command, (_, given) in _USUAL.items():
            yield _filter(f"`{command}`", command.split()[0], given)
        for name, value in _compared(source, options.OPTIONS):
            command = "sbatch" if options.of("sbatch")[name] != "invalid-context" else "srun"
            given = {"argv": (_SCRIPT,), name: _as_option(name, value)}
            yield _filter(f"{command} with {name}={given[name]}", command, given)
        return
    for command, (job, _) in _USUAL.items():
        yield (_call("submit", f"`{command}`", job),)
    yield (_call("submit", "root's `sbatch job.sh`", {**_BATCH, **_ROOT}),)
    for setting, change in _UPDATES.items():
        yield (_call("modify", f"`scontrol update {setting}`", {**_USER, **change}),)
    yield (_call("modify", "root's `scontrol update TimeLimit=60`", {**_ROOT, "time_limit": 60}),)
    for name, value in _compared(source, fields.JOB_DESC):
        if isinstance(value, str) == (name in fields.JOB_DESC_TEXTS):
            yield (_call("submit", f"sbatch with {name}={value}", {**_TIMED, name: value}),)
            if name not in fields.READ_ONLY:
                yield (_call("modify", f"an update to {name}={value}", {**_USER, name: value}),)


def _call(hook: str, request: str, given: Fields) -> HookCall:
    if "user_id" in given:
        flags = [bit for name, bit in _BIT_IF_GIVEN.items() if name in given]
        flags += [bit for name, bit in _BIT_IF_UNSET.items() if name not in given]
        given = {"bitflags": sum(1 << bit for bit in flags), **given}
    return HookCall(hook, request=request, given=tuple(given.items()))


def _filter(request: str, command: str, given: Fields) -> Calls:
    before: Fields = {"type": command, **({} if command == "salloc" else _WHERE)}
    return (
        _call("setup_defaults", request, before),
        _call("pre_submit", request, {**before, **given}),
        _call("post_submit", request, before),
    )


def _compared(source: Chunk, known: Fields) -> list[tuple[str, str | int]]:
    """Return the texts that each field is compared with, and the numbers with their neighbours."""
    found: dict[tuple[str, str | int], None] = {}
    tests = (condition.test for condition in conditions(source, known.keys() - _NOT_VARIED))
    # A test of one value comes before one of a whole table.
    for test in sorted(tests, key=lambda test: len(test.compared)):
        for field, value in test.compared:
            name = field.removeprefix(EXISTING)
            if isinstance(value, int):
                near = range(max(value - 1, 1), min(value + 2, NO_VAL))
                found |= dict.fromkeys((name, number) for number in near)
            elif value.isprintable():
                found[name, value] = None
    return [*found][:_MOST_DERIVED]


def _as_option(name: str, value: str | int) -> Value:
    """Return a value as Slurm words it."""
    if isinstance(value, str):
        return value
    if name.startswith("time"):
        days = f"{value // 1440}-" if value >= 1440 else ""
        return f"{days}{value // 60 % 24:02}:{value % 60:02}:00"
    if name == "gres":
        return f"gres/gpu:{value}"
    return f"{value}M" if name.startswith("mem") else str(value)
