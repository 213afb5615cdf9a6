"""The id that hooks are given: JOB[_ARRAY_TASK|+HET_OFFSET][.STEP[+HET_COMPONENT]]."""

NO_VAL = 0xFFFFFFFE
INTERACTIVE = 0xFFFFFFFA
BATCH = 0xFFFFFFFB
EXTERN = 0xFFFFFFFC
PENDING = 0xFFFFFFFD

NAMES = {INTERACTIVE: "interactive", BATCH: "batch", EXTERN: "extern", PENDING: "TBD"}


def format_id(
    job: int,
    step: int | None = None,
    *,
    array: tuple[int, int] | None = None,
    het_job: tuple[int, int] | None = None,
    het_step: int | None = None,
) -> str:
    """`array` is (array job, task) and wins over `het_job`, which is (leader, offset)."""
    if array is not None:
        text = f"{array[0]}_{array[1]}"
    elif het_job is not None:
        text = f"{het_job[0]}+{het_job[1]}"
    else:
        text = str(job)
    if step is None:
        return text
    text += f".{NAMES.get(step, step)}"
    return text if het_step is None else f"{text}+{het_step}"
