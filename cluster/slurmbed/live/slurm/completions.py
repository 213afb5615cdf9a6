"""The log of jobcomp/filetxt, which has how each run of a job ended."""

import re

from slurmbed.live.slurm.records import Record

_COMPLETION = re.compile(
    r"JobId=(?P<id>\d+) UserId=(?P<user>\S*?)\(\d+\) GroupId=\S+ Name=(?P<name>.*?) "
    r"JobState=(?P<state>\w+) Partition=.*? NodeList=(?P<nodes>\S*) .*?"
    r"(?: ArrayJobId=(?P<array>\d+) ArrayTaskId=(?P<task>\d+))?"
    r"(?: HetJobId=(?P<het>\d+) HetJobOffset=(?P<component>\d+))?"
    r" DerivedExitCode=\S+ ExitCode=(?P<status>\d+):(?P<signal>\d+) *$",
    re.MULTILINE,
)


def read(text: str) -> list[Record]:
    """A job that was requeued has a line for each run."""
    return [
        Record(
            job=int(line["array"] or line["het"] or line["id"]),
            task=int(line["task"]) if line["task"] else None,
            component=int(line["component"]) if line["component"] else None,
            name=line["name"],
            user=line["user"],
            state=line["state"],
            status=128 + int(line["signal"]) if int(line["signal"]) else int(line["status"]),
            nodes=line["nodes"].replace("(null)", ""),
            raw_id=int(line["id"]),
        )
        for line in _COMPLETION.finditer(text)
    ]
