"""Boot the scale model and run the workload on it, setting aside whatever is in the way."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from signal import Signals
from typing import Any

from slurmbed.api.cluster import over
from slurmbed.api.handle import Handle
from slurmbed.api.rehearsal import blame, health, power, qos, refusals
from slurmbed.api.rehearsal.inquiry import Inquiry
from slurmbed.api.rehearsal.messages import Message, Verdict, read_messages
from slurmbed.api.rehearsal.report import Check
from slurmbed.api.rehearsal.workload import Entry, Workload
from slurmbed.base.errors import BootError, EngineError, SpecError, WaitTimeout
from slurmbed.engine import discovery
from slurmbed.live.beside import NoMounts
from slurmbed.model.build import Build
from slurmbed.model.plan import fit
from slurmbed.model.plan.make import make_plan
from slurmbed.model.site import means, model
from slurmbed.model.site.model import Contained, ScaleModel
from slurmbed.model.site.notes import Change, Finding, UnusableSite
from slurmbed.model.site.reader import DATABASE, MAIN, Site
from slurmbed.model.site.syntax import Pair, find
from slurmbed.model.spec.base import words
from slurmbed.model.spec.options import make_spec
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
    every_node: bool = False
    trust: bool = False


class Stage:
    """A context in which at most one cluster is up. It runs for real the `possible` means."""

    def __init__(self, inquiry: Inquiry, wishes: Wishes, possible: Collection[str] = ()) -> None:
        self._inquiry, self._wishes, self._possible = inquiry, wishes, possible
        self.handle: Handle | None = None
        self.model: ScaleModel | None = None
        self.entries: list[Entry] = []

    def close(self) -> None:
        if self.handle:
            self.handle.stop()
        self.handle = None

    def contained(self, site: Site) -> Contained:
        return model.contain(site, self._wishes.site, real=self._real(site))

    @property
    def has_cgroups(self) -> bool:
        return means.CGROUPS in self._real(self._inquiry.site)

    def boot(self) -> bool:
        confs = [name for name in self._inquiry.site.confs if name != DATABASE]
        try:
            if booted := self._inquiry.settle(self._try_boot, confs):
                self._load_qos()
            return booted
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

    def _real(self, site: Site) -> set[str]:
        asked = means.given_by(words(self._wishes.cluster.get("features", ())))
        if self._wishes.trust and means.CGROUPS in self._possible:
            asked |= {means.CGROUPS, means.TRUST}
        return means.used(site) & {*self._possible} | asked

    def _load_qos(self) -> None:
        assert self.handle and self.model
        site, limits = self._wishes.site, self.model.without_qos_limits()[1]
        self._inquiry.add(*qos.load(over(self.handle), limits, str(site.qos or site.accounts)))

    def _try_boot(self, site: Site) -> Verdict:
        self.close()
        wishes, real = self._wishes, self._real(site)
        try:
            self.model = model.scale(self.contained(site), wishes.site, power=means.POWER in real)
            options = self.model.without_qos_limits()[0].with_options(wishes.cluster)
            options["features"] = [*dict.fromkeys(options["features"] + means.features_for(real))]
            self.handle = Handle.of({**options, "engine": wishes.engine}).start()
        except UnusableSite:
            raise
        except NoMounts as error:
            raise EngineError(f"{error}\n`--assume cgroups` rehearses without them.") from None
        except (BootError, SpecError) as error:
            # A search for the cause would take minutes a try, or look among the wrong files.
            if isinstance(error.__context__, WaitTimeout) or _refused_export(error, wishes.site):
                raise
            return Verdict(False, _why_not(str(error)))
        return Verdict(True, ())

    def _run_workload(self) -> tuple[list[Check], list[Pair]]:
        handle, scaled, inquiry, wishes = self.handle, self.model, self._inquiry, self._wishes
        assert handle and scaled
        site, cluster, slurm = inquiry.site, over(handle), handle.deployment.slurm
        workload = Workload(handle, site, scaled, wishes.job_options, wishes.timeout)
        real = self._real(site)
        # A program that is broken, or not in the folder, has a stand-in.
        up, down = map(self.contained(site).site.value, ("resumeprogram", "suspendprogram"))
        waking, woken = (
            power.resume(slurm, up, wishes.timeout) if means.POWER in real else (None, [])
        )
        results = list(workload.checks())
        limits = (pair for line in site.confs.get("cgroup.conf", ()) for pair in line)
        if means.CGROUPS in real and find(limits, "constrainramspace"):
            results.append(workload.memory_check())
        if wishes.every_node:
            results.append(workload.every_node())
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
        unexplained = [each for each in failed if not any(node in out for node in each[1].nodes)]
        inquiry.add(*refusals.explain(site, scaled.layout, [] if culprits else unexplained))
        for check, way in results:
            if way and check.detail.startswith(refusals.POLICY):
                message = f"{check.name} was not tried, as {check.detail}"
                fix = "Give what the policy asks for with --job-option."
                inquiry.add(Finding.at(way.partition.head, "warning", message, fix))
        for name, check in scripts.items():
            if check.outcome == "failed":
                message, fix = f"the job failed: {check.detail}", "Correct the job, or the site."
                inquiry.add(Finding("error", name, None, message, fix))
        detail = "; ".join(f"{name} is {why}" for name, why in out.items())
        nodes = Check(
            "nodes", "failed" if out else "passed", detail or f"{len(scaled.nodes)} in service"
        )
        checks = [nodes, *(check for check, _ in results), *scripts.values()]
        if waking:
            inquiry.add(*power.judge_program(site, logged))
            checks = [waking, *checks, power.suspend(slurm, down, woken, wishes.timeout)]
        keys = {pair.name for pair in culprits if pair}
        return checks, [line[0] for key in sorted(keys) for line in site.lines(key)]


def _why_not(error: str) -> tuple[Message, ...]:
    """A daemon that crashes says nothing, and what it said before that is beside the point."""
    if (match := re.match(r"(\w+) on \S+ exited with status (\d+)", error)) and int(match[2]) > 128:
        return (Message("fatal", f"{match[1]} crashed with {Signals(int(match[2]) - 128).name}"),)
    return read_messages(error) or (Message("fatal", error),)


def _refused_export(error: Exception, options: SiteOptions) -> str | None:
    """Return the export that sacctmgr would not take, if that is why a boot failed."""
    exports = {
        "load": options.accounts,
        # sacctmgr can give up on a dump and still succeed, which shows when a user is added.
        "add user": options.accounts,
    }
    for command, path in exports.items():
        if path and f"sacctmgr {command} " in str(error):
            return str(path)
    return None


def available(wishes: Wishes, site: Site, build: Build) -> tuple[set[str], list[Change]]:
    """Return the means that can run for real, and why cgroups cannot if the site has them."""
    possible = {means.CGROUPS, means.POWER, means.AUTH} - {*wishes.site.assume}
    if wishes.cluster.get("auth"):
        possible.discard(means.AUTH)
    if means.CGROUPS not in possible:
        return possible, []
    info, used = discovery.connect(wishes.engine).info(), means.CGROUPS in means.used(site)
    features = ["cgroups" if wishes.trust else "limits", *words(wishes.cluster.get("features", ()))]
    wanted = [name for name in features if name in means.CGROUP_FEATURES]
    try:
        fit.check_cgroups(make_plan(make_spec({"features": wanted})), info, build)
    except SpecError as error:
        change = Change(MAIN, None, str(error), "cgroups")
        return possible - {means.CGROUPS}, [change] if wishes.trust or used else []
    ours = f"cgroup/v{info.get('CgroupVersion', 1)}"
    plugin = find((p for line in site.confs.get("cgroup.conf", ()) for p in line), "cgroupplugin")
    if plugin and plugin.value in {"cgroup/v1", "cgroup/v2"} - {ours}:
        message = f"the engine has {ours}, which runs in place of {plugin.value}"
        change = Change(plugin.file, plugin.line, message, plugin.value)
        return possible, [change] if used else []
    return possible, []
