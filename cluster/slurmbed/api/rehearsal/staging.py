"""Boot the scale model and run the workload on it, setting aside whatever is in the way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from slurmbed.api.cluster import over
from slurmbed.api.handle import Handle
from slurmbed.api.rehearsal import blame, health
from slurmbed.api.rehearsal.inquiry import Inquiry
from slurmbed.api.rehearsal.messages import Message, Verdict, read_messages
from slurmbed.api.rehearsal.report import Check
from slurmbed.api.rehearsal.workload import Entry, Workload
from slurmbed.base.errors import BootError, SpecError, WaitTimeout
from slurmbed.model.site import model
from slurmbed.model.site.access import Access
from slurmbed.model.site.model import ScaleModel
from slurmbed.model.site.notes import Finding, UnusableSite
from slurmbed.model.site.reader import DATABASE, MAIN, Site
from slurmbed.model.site.syntax import Pair
from slurmbed.model.spec.site import SiteOptions


@dataclass(frozen=True)
class Wishes:
    """All that a rehearsal is told. `cluster` holds resolved options of `Cluster`."""

    site: SiteOptions
    cluster: Mapping[str, Any]
    engine: str | None = None
    jobs: Mapping[str, bytes] = field(default_factory=dict)
    job_options: Sequence[str] = ()
    timeout: float = 120


class Stage:
    """A context in which at most one cluster is up."""

    def __init__(self, inquiry: Inquiry, wishes: Wishes) -> None:
        self._inquiry, self._wishes = inquiry, wishes
        self.handle: Handle | None = None
        self.model: ScaleModel | None = None
        self.entries: list[Entry] = []

    def close(self) -> None:
        if self.handle:
            self.handle.stop()
        self.handle = None

    def boot(self) -> bool:
        confs = [name for name in self._inquiry.site.confs if name != DATABASE]
        try:
            return self._inquiry.settle(self._try_boot, confs)
        except UnusableSite as error:
            self._inquiry.add(*error.findings)
            return False
        except BootError as error:
            file = _refused_export(error, self._wishes.site) or MAIN
            self._inquiry.add(Finding("error", file, None, f"the model did not come up: {error}"))
            return False

    def perform(self) -> list[Check]:
        """Return the checks of the first run. A script that fails every job hides other faults,
        so the workload runs again without it."""
        checks, culprits = self._run_workload()
        while culprits:
            for pair in culprits:
                self._inquiry.set_aside(pair)
            culprits = self._run_workload()[1] if self.boot() else []
        return checks

    def _try_boot(self, site: Site) -> Verdict:
        self.close()
        wishes = self._wishes
        try:
            self.model = model.scale(model.contain(site, wishes.site), wishes.site)
            options = self.model.with_options(wishes.cluster)
            self.handle = Handle.of({**options, "engine": wishes.engine}).start()
        except UnusableSite:
            raise
        except (BootError, SpecError) as error:
            # A search for the cause would take minutes a try, or look among the wrong files.
            if isinstance(error.__context__, WaitTimeout) or _refused_export(error, wishes.site):
                raise
            return Verdict(False, read_messages(str(error)) or (Message("fatal", str(error)),))
        return Verdict(True, ())

    def _run_workload(self) -> tuple[list[Check], list[Pair]]:
        handle, scaled, inquiry, wishes = self.handle, self.model, self._inquiry, self._wishes
        assert handle and scaled
        site, cluster, slurm = inquiry.site, over(handle), handle.deployment.slurm
        workload = Workload(handle, site, scaled, wishes.job_options, wishes.timeout)
        results = list(workload.checks())
        scripts = {name: workload.script(name, text) for name, text in wishes.jobs.items()}
        self.entries = workload.entries

        health.await_epilogs(slurm, wishes.timeout)
        out, logged = health.out_of_service(slurm), health.logged(cluster)
        inquiry.add(*health.node_findings(site, scaled.layout, out))
        failed = [(check, way) for check, way in results if check.outcome == "failed" and way]
        culprits = {health.failed_script(site, why) for why in out.values()} - {None}
        for text in (*(check.detail for check, _ in failed), *(each.text for each in logged)):
            if (script := health.failed_script(site, text)) and script not in culprits:
                inquiry.add(health.script_finding(site, script, text))
                culprits.add(script)
        others = [each for each in logged if not health.failed_script(site, each.text)]
        inquiry.hear(others, [*site.confs], blame.STRONG)
        # What still fails once those scripts are set aside is explained by the next run.
        for check, way in [] if culprits else failed:
            if not any(node in out for node in way.nodes):
                inquiry.add(_explain(check, way))
        for name, check in scripts.items():
            if check.outcome == "failed":
                message, fix = f"the job failed: {check.detail}", "Correct the job, or the site."
                inquiry.add(Finding("error", name, None, message, fix))
        detail = "; ".join(f"{name} is {why}" for name, why in out.items())
        nodes = Check(
            "nodes", "failed" if out else "passed", detail or f"{len(scaled.nodes)} in service"
        )
        checks = [nodes, *(check for check, _ in results), *scripts.values()]
        keys = {pair.name for pair in culprits if pair}
        return checks, [line[0] for key in sorted(keys) for line in site.lines(key)]


def _refused_export(error: Exception, options: SiteOptions) -> str | None:
    """Return the export that sacctmgr would not take, if that is why a boot failed."""
    exports = {
        "load": options.accounts,
        # sacctmgr can give up on a dump and still succeed, which shows when a user is added.
        "add user": options.accounts,
        "modify qos": options.qos or options.accounts,
    }
    for command, path in exports.items():
        if path and f"sacctmgr {command} " in str(error):
            return str(path)
    return None


def _explain(check: Check, access: Access) -> Finding:
    verb = "can run nothing" if check.name.startswith("partition ") else "failed"
    fix = "If the site means to refuse such a job, give what it needs with --job-option."
    return Finding.at(access.partition.head, "error", f"{check.name} {verb}: {check.detail}", fix)
