"""The `options` of cli_filter.lua in Slurm 22.05, 24.11 and 26.05, with their values when unset.

The values are those of 24.11. A test holds them to a real cluster's.
"""

from slurmbed.check.protocol import Value
from slurmbed.check.submit.fields import Fields, by_name

_SHARED: dict[Value, str] = {
    None: """
        account acctg-freq async autocomplete bb bbf chdir cluster cluster-constraint clusters
        comment constraint container container-id container-type context cpu-freq debugger-test
        delay-boot dependency distribution environment error exclude external extra get-user-env
        gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task gres help hint
        ignore-signals input job-name jobid kill-command kill-on-bad-exit licenses mail-user
        mcs-label mem mem-per-cpu mem-per-gpu mem-update network nodefile nodelist open-mode output
        partition power prefer qos reservation resources runtime spank time time-min tmp tres-bind
        tres-per-task type usage version wait-for-children wckey
        """,
    "unset": """
        consolidate-segments contiguous core-spec exclusive extra-node-info gres-flags hold
        kill-on-invalid-dep mem-bind no-kill oom-kill-step overcommit oversubscribe reboot
        resv-ports segment spread-job spread-segments stepmgr switches thread-spec use-min-nodes x11
        """,
    "-2": """
        cores-per-socket nice ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket
        ntasks-per-tres sockets-per-node tasks-per-node threads-per-core
        """,
    "0": "cpus-per-gpu cpus-per-task immediate priority quiet verbose",
    (): "argv spank_job_env",
}
_COMMON: Fields = {
    **by_name(_SHARED),
    **{"begin": "Unknown", "deadline": "Unknown", "gid": "99", "uid": "99", "mail-type": "NONE"},
    **{"mincpus": "-1", "nodes": "1-0", "ntasks": "1", "profile": "NotSet", "signal": "0@0"},
}
_SBATCH: dict[Value, str] = {
    None: "array batch export-file wrap export propagate",
    "unset": "ignore-pbs no-requeue parsable requeue wait test-only",
}
_SRUN: dict[Value, str] = {
    None: """
        accel-bind bcast cpu-bind cpu_bind epilog export het-group mpi pack-group prolog propagate
        pty send-libs task-epilog task-prolog
        """,
    "unset": """
        debugger-test disable-status exact external-launcher interactive jobid label multi-prog
        no-allocate overlap preserve-env quit-on-interrupt test-only unbuffered whole
        """,
}
_OWN: dict[str, Fields] = {
    "sbatch": {**by_name(_SBATCH), "wait-all-nodes": "65534"},
    "srun": {
        **by_name(_SRUN),
        **{"bcast-exclude": "/lib,/usr/lib,/lib64,/usr/lib64", "compress": "none"},
        **{"msg-timeout": "10", "relative": "-2", "slurmd-debug": "error"},
        **{"threads": "60", "treewidth": "0", "kill-on-bad-exit": "-2"},
    },
    "salloc": {
        **{"bell": "bell-after-delay", "no-bell": "bell-after-delay"},
        **{"no-shell": "unset", "kill-command": "0", "wait-all-nodes": "65534"},
    },
}
OPTIONS: Fields = {**{name: "invalid-context" for own in _OWN.values() for name in own}, **_COMMON}


def of(command: str) -> Fields:
    return {**OPTIONS, **_OWN[command], "type": command}
