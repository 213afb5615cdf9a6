"""How near a replay comes to a true run, beside how near a second true run comes."""

import re
import shutil
import statistics
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Literal

import slurmbed
from agreement_recording import record
from agreement_site import SIZES, Size
from measure import Row

MEAN, EACH_USER = 0.015, 0.05
_ALL = ""
# The controls' slurmctld starts a multiple of so many seconds earlier than the true one did.
_SHIFT = 7

# The mean wait of all jobs, and of each user's.
_Waits = Mapping[str, float]


def true_runs(slurm: str, rounds: int, kept: Path | None = None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        for name, size in SIZES.items():
            yield from _pair(name, size, slurm, rounds, (kept or Path(scratch)) / name)


def _pair(label: str, size: Size, slurm: str, rounds: int, kept: Path) -> Iterator[Row]:
    """Record two runs side by side, unless `kept` has them already, and replay each."""
    folders, recorded = [kept / "1", kept / "2"], []
    with ThreadPoolExecutor() as pool:
        missing = [folder for folder in folders if not folder.exists()]
        list(pool.map(partial(record, size, slurm), missing))
    for folder in folders:
        report = slurmbed.replay(folder / "end")
        recorded.append(truth := _waits(report, "recorded"))
        name = f"Replay of true run {folder.name}, {label}, {report.overall.compared:,} jobs"
        yield from _rows(name, _waits(report, "new"), truth, judged=True)
        yield from _controls(folder / "end", truth, 2 * rounds)
        part = slurmbed.replay(folder / "midway", start=report.window[0] + size.seconds // 3)
        name = f"Its middle, from a capture of the busy cluster, {part.overall.compared:,} jobs"
        yield from _rows(name, _waits(part, "new"), _waits(part, "recorded"))
    yield from _rows("True run 2 against true run 1", recorded[1], recorded[0])


def _waits(report: slurmbed.Replay, side: Literal["new", "recorded"]) -> _Waits:
    if not report.passed:
        raise RuntimeError(f"the replay lost jobs:\n{report}")
    groups = [report.overall, *(group for group in report.groups if group.by == "user")]
    return {group.name: group.sides[side]["wait.mean"] or 0 for group in groups}


def _errors(waits: _Waits, truth: _Waits) -> dict[str, float]:
    return {name: waits[name] / truth[name] - 1 for name in truth}


def _furthest(errors: Mapping[str, float]) -> str:
    return max(sorted(errors.keys() - {_ALL}), key=lambda user: abs(errors[user]))


def _rows(name: str, waits: _Waits, truth: _Waits, *, judged: bool = False) -> Iterator[Row]:
    errors = _errors(waits, truth)
    for measure, key, limit in (
        (f"{name}: mean wait", _ALL, MEAN),
        ("That of the furthest user", _furthest(errors), EACH_USER),
    ):
        cells = measure, f"{waits[key]:.1f} s", f"{truth[key]:.1f} s", f"{errors[key]:+.1%}"
        yield Row(*cells, f"{limit:.1%}", abs(errors[key]) <= limit) if judged else Row(*cells)


def _controls(capture: Path, truth: _Waits, count: int) -> Iterator[Row]:
    """Yield the errors of replays that differ only in the phase of slurmctld's timers."""
    runs = [_shifted(capture, _SHIFT * number) for number in range(1, count + 1)]
    errors = [_errors(waits, truth) for waits in runs]
    for measure, own in (
        (f"{count} more, with shifted timers: mean wait", [one[_ALL] for one in errors]),
        ("That of each one's furthest user", [abs(one[_furthest(one)]) for one in errors]),
    ):
        yield Row(measure, "", "", f"{min(own):+.1%} to {max(own):+.1%}")
    means = {name: statistics.mean(waits[name] for waits in runs) for name in truth}
    yield from _rows("Their average", means, truth)


def _shifted(capture: Path, seconds: int) -> _Waits:
    with tempfile.TemporaryDirectory() as scratch:
        head = shutil.copytree(capture, Path(scratch, "capture")) / "capture.toml"
        text = head.read_text()
        head.write_text(re.sub(r"(?<=boot_time = )\d+", lambda m: str(int(m[0]) - seconds), text))
        return _waits(slurmbed.replay(head.parent), "new")
