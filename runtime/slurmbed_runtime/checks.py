"""Checks on what a hook hands back, so that a mistake fails that hook and not Slurm."""


def check_environment(env: dict[str, str], before: dict[str, str]) -> None:
    """Raise for a changed variable that an environment cannot hold."""
    if env == before:
        return
    for name, value in env.items():
        if not isinstance(name, str) or not name or "=" in name or "\0" in name:
            raise ValueError(f"{name!r} cannot name an environment variable")
        if not isinstance(value, str) or "\0" in value:
            raise TypeError(f"the variable {name} must be text, not {value!r}")


def check_argv(argv: list[str]) -> None:
    """Raise for a command that cannot be executed."""
    words = isinstance(argv, (list, tuple)) and all(isinstance(word, str) for word in argv)
    if not words or not argv or "\0" in "".join(argv):
        raise TypeError(f"argv must be a list of one or more strings, not {argv!r}")
