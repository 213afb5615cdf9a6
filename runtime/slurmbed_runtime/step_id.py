"""The id that hooks are given: JOB[_ARRAY_TASK|+HET_OFFSET][.STEP[+HET_COMPONENT]]."""

NO_VAL = 0xFFFFFFFE
INTERACTIVE = 0xFFFFFFFA
BATCH = 0xFFFFFFFB
EXTERN = 0xFFFFFFFC
PENDING = 0xFFFFFFFD

NAMES = {INTERACTIVE: "interactive", BATCH: "batch", EXTERN: "extern", PENDING: "TBD"}


def format_id(job: int, step: int | None = None, *, het_step: int | None = None) -> str:
    """The id in a client, which knows of no array or het job. slurmstepd's is in step_id.c."""
    if step is None:
        return str(job)
    text = f"{job}.{NAMES.get(step, step)}"
    return text if het_step is None else f"{text}+{het_step}"
