"""Warnings for commands that work here, and would not on Slurm 26.11."""

from __future__ import annotations

from slurmbed_runtime import selection

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from slurmbed_runtime.plugin import Runtime

SPACED_CONTAINER = "Slurm 26.11 would refuse `--container PATH`: write --container=PATH"


def of_options(
    choice: selection.Choice,
    default: Runtime,
    options: Sequence[tuple[str, str | None]],
    environ: Mapping[str, str],
    directives: int,
) -> list[str]:
    """26.11 gives each value to the runtime that is selected at the moment when it is read.

    The arguments are those of `selection.choose`, which has made `choice`.
    """
    registry, name = choice.registry, choice.runtime.name
    first = selection.runtime_from_environment(registry, environ, choice.component.index) or default
    if first is choice.runtime:
        variable = f"{registry.context.upper()}_RUNTIME"
        if environ.get(variable) != "" or choice.named:
            return []
        return [f"Slurm 26.11 would take the empty {variable} for a name: unset it"]
    given = [option for option, _ in options]
    selected = given.index("runtime")
    remedy = f"set {registry.context.upper()}_RUNTIME={name}"
    warnings = [
        f"Slurm 26.11 would refuse --{option} before --runtime: put --runtime first"
        for option in given[:selected]
    ]
    if registry.context in ("sbatch", "salloc"):
        warnings += [
            f"Slurm 26.11 would not know --{option} where only --runtime selects {name}: {remedy}"
            for option in given
            if option != "runtime"
        ]
    # sbatch reads its variables between the script and the command line.
    if selected >= directives:
        warnings += [
            f"Slurm 26.11 would ignore {variable}, which it reads before --runtime: {remedy}"
            for _, variable, _ in selection.variables_of(choice, environ)
        ]
    return warnings
