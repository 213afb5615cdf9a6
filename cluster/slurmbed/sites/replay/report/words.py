"""The sentences that the text and the page share."""

from collections.abc import Iterator
from datetime import UTC, datetime

from slurmbed.report.units import counted, duration
from slurmbed.sites.replay.report.results import Results, Site
from slurmbed.sites.replay.report.sides import SHORTEST

# A replayed wait is near the recorded one if it is within either of these.
_NEAR_SECONDS = 300
_NEAR_SHARE = 0.25


def title(report: Results) -> str:
    against = f", against {report.against.path}" if report.against else ""
    return f"Replay of {report.workload} on {report.site.path}{against}"


def sites(report: Results) -> list[str]:
    if not report.against:
        return [_site(report.site)]
    return [f"New: {_site(report.site)}", f"Old: {_site(report.against)}"]


def _site(site: Site) -> str:
    return (
        f"Slurm {site.slurm}, {counted(site.nodes, 'node')}, {counted(site.cpus, 'CPU')}. "
        f"{duration(site.simulated_seconds)} replayed in {duration(site.real_seconds)}."
    )


def warnings(report: Results) -> Iterator[str]:
    """What a reader must know before believing a wait."""
    all_jobs = report.overall
    if missing := all_jobs.jobs - all_jobs.compared:
        sides = {"new": all_jobs.new, "old": all_jobs.old}
        counts = (
            f"{figures['refused']:,} refused and {figures['never_started']:,} never started"
            + f" on the {name} side" * bool(report.against)
            for name, figures in sides.items()
            if figures and (figures["refused"] or figures["never_started"])
        )
        yield (
            f"Waits and slowdowns leave out {missing:,} of {counted(all_jobs.jobs, 'job')}: "
            f"{'; '.join(counts)}. A job that does not run leaves more room for the others."
        )
    fates = {"new": [job.fate for job in report.jobs]}
    fates["old"] = [job.old.fate for job in report.jobs if job.old]
    ended = {name: sum(e in ("preempted", "timed out") for e in of) for name, of in fates.items()}
    if report.against and ended["new"] != ended["old"]:
        yield (
            f"Preemption or a time limit ended {counted(ended['new'], 'job')} on the new side, "
            f"and {ended['old']:,} on the old. A job that ends early leaves more room too."
        )


def outcome(report: Results) -> str:
    jobs, started = report.overall.jobs, report.overall.compared
    said = (
        f"{started:,} of {counted(jobs, 'job')} started{' on both sides' * bool(report.against)}."
    )
    if failed := sum(not each.passed for each in report.gates):
        return f"{said} {failed} of {counted(len(report.gates), 'gate')} FAILED."
    return f"{said} {counted(len(report.gates), 'gate')} passed." if report.gates else said


def trust(report: Results) -> str:
    pairs = [(job.recorded_wait, (job.old or job).wait) for job in report.jobs]
    near = [
        now is not None and abs(now - then) <= max(_NEAR_SECONDS, _NEAR_SHARE * then)
        for then, now in pairs
        if then is not None
    ]
    if not near:
        return "The file has no waits to hold the replay against."
    return (
        f"{'On the old side' if report.against else 'In the replay'}, {sum(near):,} of "
        f"{counted(len(near), 'job')} started within {_NEAR_SECONDS // 60} minutes or "
        f"{_NEAR_SHARE:.0%} of the recorded wait."
    )


def definitions(report: Results) -> Iterator[str]:
    yield (
        "A wait is the time in the queue while eligible. Slowdown is the time from then to the "
        f"job's end, over its run time or {SHORTEST} s if that is more."
    )
    first, last = map(moment, report.window)
    yield (f"Utilisation is of the site's CPUs, or a partition's own, from {first} to {last} UTC.")
    if report.controls:
        yield (
            f"~ marks a change that is noise, going by {counted(report.controls, 'more replay')} "
            "of the old side with shifted timers. Up to one in twenty passes that bound by chance."
        )
    elif report.against:
        yield "Noise was not measured, so any change may be chance."


def moment(seconds: float, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime(form)
