"""The options that get a job into a partition."""


def ways_in(
    partition: str,
    account: str | None,
    qos: str | None,
    nodes: int,
    *,
    gpus: bool,
    default_account: bool = False,
) -> list[dict[str, str | None]]:
    """Return the options to try in turn, the plainest first. An option that is None is not given.

    Sites commonly refuse a job without a time limit, an account, or a GPU where there are some.
    """
    plain = {
        "partition": partition or None,
        "account": None if default_account else account or None,
        "qos": qos,
        "nodes": str(nodes) if nodes > 1 else None,
    }
    timed = plain | {"account": account or None, "time": "1"}
    return [plain, timed, timed | {"gres": "gpu:1"}] if gpus else [plain, timed]
