"""The log of jobcomp/filetxt, which has how each run of a job ended."""

from slurmbed.live.slurm.records import Record
from slurmbed.slurm_text import records


def read(text: str) -> list[Record]:
    """Return a record for each run. A job that was requeued has several."""
    return [
        Record(
            job=int(run.get("ArrayJobId") or run.get("HetJobId") or run["JobId"]),
            task=int(run["ArrayTaskId"]) if "ArrayTaskId" in run else None,
            component=int(run["HetJobOffset"]) if "HetJobOffset" in run else None,
            name=run["Name"],
            user=run["UserId"].rpartition("(")[0],
            state=run["JobState"],
            status=records.exit_status(run["ExitCode"]),
            nodes=records.value(run["NodeList"]),
            raw_id=int(run["JobId"]),
        )
        for run in filter(None, map(records.completion, text.split("\n")))
    ]
