"""The PrEp stack. Without a Python plugin in it, Slurm is left to run the site's scripts."""

from slurmbed.base.errors import SpecError, unknown
from slurmbed.model.plan.draft import Draft
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.project import Image
from slurmbed_images.protocol import CONF_DIR, Script
from slurmbed_runtime.prep.settings import KEY, POINTS, SCRIPT, Point, Settings

_NO_TIMEOUT = 65534


def add(draft: Draft) -> None:
    spec, conf = draft.spec, draft.conf
    listed = (conf.get("PrEpPlugins") or "").split(",")
    names = [name.strip().removeprefix("prep/") for name in listed if name.strip()]
    _check(spec, names)
    if not any(name in spec.plugins for name in names):
        return

    places = [place for place, name in enumerate(names) if name in (SCRIPT, *spec.plugins)]
    start, stop = places[0], places[-1] + 1
    before, ours, after = names[:start], names[start:stop], names[stop:]
    if between := [name for name in ours if name not in (SCRIPT, *spec.plugins)]:
        raise SpecError(
            f"PrEpPlugins: the C plugin {between[0]!r} must come before or after "
            "script and the Python plugins, not between them"
        )
    conf.take("PrEpPlugins")
    conf.default("PrEpPlugins", *(f"prep/{name}" for name in [*before, SCRIPT, *after]))

    scripts = {point.callback: _take_scripts(draft, point) for point in POINTS}
    settings = Settings(
        ours, _unquoted(conf.get("PrEpParameters") or ""), scripts, _take_timeouts(draft)
    )
    draft.envelope_settings[KEY] = settings.dump()
    for point in POINTS:
        conf.require(point.key, Script.PREP, because="it runs the PrEp stack")


def _check(spec: Spec, names: list[str]) -> None:
    if SCRIPT in names and SCRIPT in spec.plugins:
        raise SpecError(f"PrEpPlugins: {SCRIPT!r} is Slurm's own plugin; rename {SCRIPT}.py")
    for name in names:
        if names.count(name) > 1:
            raise SpecError(f"PrEpPlugins names {name!r} twice")
        if name not in (known := [SCRIPT, *spec.plugins]) and not _may_be_compiled(spec, name):
            raise SpecError(
                f"PrEpPlugins: {unknown('plugin', name, known)} "
                "(a Python plugin's file goes in plugins=)"
            )


def _may_be_compiled(spec: Spec, name: str) -> bool:
    """Say whether a C plugin of that name may be in the cluster, for Slurm to judge."""
    supplied = any(path.endswith(f"prep_{name}.so") for path in spec.files)
    return supplied or spec.image != Image() or bool(spec.mounts) or not spec.defaults


def _take_scripts(draft: Draft, point: Point) -> list[str]:
    merged = draft.conf.take(point.key)
    # The user's own lines, where there are any: a path may hold a comma.
    lines = draft.spec.lines(point.key)
    paths = [_unquoted(path) for path in lines or (merged or "").split(",") if path]
    if point.of_task and len(paths) > 1:
        raise SpecError(f"{point.key} takes one script, not {len(paths)}")
    if point.program == "slurmd" or (point.of_task and draft.release.finds_task_scripts):
        return [path if path.startswith("/") else f"{CONF_DIR}/{path}" for path in paths]
    return paths


def _take_timeouts(draft: Draft) -> dict[str, float]:
    """Slurm would allow the whole stack the time that is meant for each script."""
    both = _take_seconds(draft, "PrologEpilogTimeout")
    apart = draft.release.times_prolog_and_epilog_apart
    timeouts: dict[str, float] = {}
    for half in ("Prolog", "Epilog"):
        own = _take_seconds(draft, f"{half}Timeout") if apart else None
        if (seconds := both if own is None else own) and seconds != _NO_TIMEOUT:
            timeouts |= {point.callback: seconds for point in POINTS if point.key.startswith(half)}
    return timeouts


def _take_seconds(draft: Draft, key: str) -> int | None:
    if (value := draft.conf.take(key)) is None:
        return None
    if value.upper() in ("UNLIMITED", "INFINITE"):
        return 0
    if not value.isdecimal() or int(value) > 65535:
        raise SpecError(f"{key}={value} is not a number of seconds from 0 to 65535")
    return int(value)


def _unquoted(value: str) -> str:
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] == '"' else value
