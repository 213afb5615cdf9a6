"""Boot the scale model and run the probe jobs on it, setting aside whatever is in the way."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from signal import Signals

from slurmbed.api.cluster import over
from slurmbed.api.handle import Handle
from slurmbed.base.errors import BootError, EngineError, SpecError, WaitTimeout
from slurmbed.engine import discovery
from slurmbed.live.beside import NoMounts
from slurmbed.model.build import Build
from slurmbed.model.plan import fit
from slurmbed.model.plan.make import make_plan
from slurmbed.model.site import model, real_features
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.model import ScaleModel
from slurmbed.model.site.notes import Change, UnusableSite
from slurmbed.model.site.reader import CONTAINERS, DATABASE, MAIN, Site
from slurmbed.model.site.real_features import AUTH, CGROUPS, POWER, TRUST, features_for
from slurmbed.model.site.syntax import Pair, find
from slurmbed.model.spec.accounting import Accounting
from slurmbed.model.spec.base import words
from slurmbed.model.spec.options import make_spec
from slurmbed.report.finding import Finding
from slurmbed.sites.controller.sides import SiteRunOptions
from slurmbed.sites.controller.startup import Message, Startup, read_messages
from slurmbed.sites.rehearse.checks import Check
from slurmbed.sites.rehearse.diagnosis.diagnosis import Diagnosis
from slurmbed.sites.rehearse.probing import exports, health, power, refusals
from slurmbed.sites.rehearse.probing.coverage import Coverage, Result
from slurmbed.sites.rehearse.probing.probes import Probes


class ModelCluster:
    """The one cluster of a model, which may boot many times. Of the `real_features` that the site
    uses, it runs those that are `possible`."""

    def __init__(
        self, diagnosis: Diagnosis, run_options: SiteRunOptions, possible: Collection[str] = ()
    ) -> None:
        self._diagnosis, self._run_options, self._possible = diagnosis, run_options, possible
        self.handle: Handle | None = None
        self.model: ScaleModel | None = None
        # sacctmgr's later commands run after the boot, which would fail for one lost limit.
        self._after: Sequence[Sequence[str]] = ()

    def close(self) -> None:
        if self.handle:
            self.handle.stop()
        self.handle = None

    def contained(self, site: Site) -> Editor:
        return model.contain(site, self._run_options.site, real=self._real(site))

    @property
    def has_cgroups(self) -> bool:
        return CGROUPS in self._real(self._diagnosis.site)

    def boot(self) -> bool:
        """Boot the model, without the settings that keep it down. Say whether it is up."""
        confs = [name for name in self._diagnosis.site.confs if name != DATABASE]
        try:
            if (booted := self._diagnosis.settle(self._try_boot, confs)) and self._after:
                assert self.handle
                losses = exports.load(over(self.handle), self._after)
                site, options = self._diagnosis.site, self._run_options.site
                self._diagnosis.add(*exports.explain(losses, site, options))
            return booted
        except UnusableSite as error:
            self._diagnosis.add(*error.findings)
            return False

    def perform(self, earlier: Coverage) -> Coverage:
        """Run the probe jobs that `earlier` rounds have left, and return all that is now known.

        A script that fails every job hides other faults, so they run again without it.
        """
        known, culprits = self._run_probes(earlier)
        while culprits:
            for pair in culprits:
                self._diagnosis.set_aside(pair)
            culprits = self._run_probes(earlier)[1] if self.boot() else []
        return known

    def with_nodes(self, nodes: Collection[str]) -> "ModelCluster":
        """Return a model of the same site that runs just these nodes, and is not yet up."""
        sample = {"include": (*nodes,), "max_nodes": len(nodes)}
        options = replace(self._run_options, site=self._run_options.site.model_copy(update=sample))
        return ModelCluster(self._diagnosis, options, self._possible)

    def _real(self, site: Site) -> set[str]:
        asked = real_features.given_by(words(self._run_options.cluster.get("features", ())))
        if self._run_options.trust and CGROUPS in self._possible:
            asked |= {CGROUPS, TRUST}
        return real_features.used(site) & {*self._possible} | asked

    def _try_boot(self, site: Site) -> Startup:
        self.close()
        self._after = ()
        run_options, real = self._run_options, self._real(site)
        try:
            self.model = model.scale(
                self.contained(site),
                run_options.site,
                power=POWER in real,
                open_to_all=self._diagnosis.open_to_all,
            )
            options = self.model.with_options(run_options.cluster)
            if options.get("accounting"):
                accounting = Accounting.model_validate(options["accounting"])
                options["accounting"] = accounting.model_dump(exclude={"after"})
                self._after = accounting.after
            options["features"] = [*dict.fromkeys(options["features"] + features_for(real))]
            self.handle = Handle.of({**options, "engine": run_options.engine}).start()
        except UnusableSite:
            raise
        except NoMounts as error:
            raise EngineError(f"{error}\n`--assume cgroups` rehearses without them.") from None
        except (BootError, SpecError) as error:
            if _is_our_failure(error):
                raise
            return _failed_start(error)
        return Startup(True)

    def _run_probes(self, earlier: Coverage) -> tuple[Coverage, list[Pair]]:
        """Return what is then known, and the settings of the site's scripts that failed."""
        assert self.handle and self.model
        diagnosis, run_options = self._diagnosis, self._run_options
        site, slurm, timeout = diagnosis.site, self.handle.deployment.slurm, run_options.timeout
        probes = Probes(self.handle, site, self.model, run_options, earlier)
        real, stalls = self._real(site), probes.partitions.stalls
        # A program that is broken, or not in the folder, has a stand-in.
        up, down = map(self.contained(site).site.value, ("resumeprogram", "suspendprogram"))
        waking, woken = power.resume(slurm, up, timeout, stalls) if POWER in real else (None, [])
        with probes.partitions.lending_nodes():
            results = list(probes.checks(cgroups=CGROUPS in real))
        scripts = list(probes.scripts())

        health.await_epilogs(slurm, timeout)
        out, logged = health.out_of_service(slurm), health.logged(over(self.handle))
        culprits = _diagnose(diagnosis, self.model, results, out, logged)
        nodes = Check("nodes", "passed")
        if out:
            nodes = Check("nodes", "failed", "; ".join(f"{n} is {why}" for n, why in out.items()))
        results = [(nodes, None), *results, *scripts]
        if waking:
            diagnosis.add(*power.judge_program(site, logged))
            sleeping = power.suspend(slurm, down, woken, timeout, stalls)
            results = [(waking, None), *results, (sleeping, None)]
        return earlier.after(results, self.model.nodes, probes.partitions.entry.crowded), culprits


def _diagnose(
    diagnosis: Diagnosis,
    scaled: ScaleModel,
    results: Sequence[Result],
    out: Mapping[str, str],
    logged: Sequence[Message],
) -> list[Pair]:
    """Add the findings of the probes, of the nodes that are `out` of service and of the logs.
    Return the settings of the site's scripts that failed."""
    # In the model, a node that the site calls localhost has another name.
    site, layout = diagnosis.site, scaled.site.layout
    diagnosis.add(*health.node_findings(site, layout, out))
    failed = [(check, access) for check, access in results if check.outcome == "failed" and access]
    culprits = {health.failed_script(site, why) for why in out.values()} - {None}
    evidence = [(check.said, check.detail) for check, _ in failed]
    evidence += [(message.text, message.text) for message in logged]
    for said, shown in evidence:
        if (script := health.failed_script(site, said)) and script not in culprits:
            diagnosis.add(health.script_finding(site, script, shown))
            culprits.add(script)
    others = [message for message in logged if not health.failed_script(site, message.text)]
    diagnosis.hear(others, [*site.confs])
    # What still fails once those scripts are set aside is explained by the next run.
    if not culprits:
        unexplained = [(check, access) for check, access in failed if not {*out} & {*access.nodes}]
        diagnosis.add(*refusals.explain(site, layout, unexplained))
    keys = sorted({pair.name for pair in culprits if pair})
    return [line[0] for key in keys for line in site.lines(key)]


def _is_our_failure(error: BootError | SpecError) -> bool:
    """Say whether a boot ran out of time or lost a host, with no daemon that gave up by itself."""
    if not isinstance(error, BootError):
        return False
    killed = error.status == 128 + Signals.SIGKILL
    return killed or isinstance(error.__context__, WaitTimeout) or not (error.daemon or error.log)


def _failed_start(error: BootError | SpecError) -> Startup:
    """Return how a boot failed. What a daemon said before it crashed is beside the point."""
    if isinstance(error, BootError) and error.status and error.status - 128 in set(Signals):
        return Startup.crash(error.daemon, Signals(error.status - 128).name)
    log = error.log if isinstance(error, BootError) else ""
    return Startup(False, read_messages(log) or (Message("fatal", str(error)),))


def available(
    run_options: SiteRunOptions, site: Site, build: Build
) -> tuple[set[str], list[Change | Finding]]:
    """Return the `real_features` that can run, and notes on what of its cgroups goes untried."""
    possible = {CGROUPS, POWER, AUTH} - {*run_options.site.assume}
    if run_options.cluster.get("auth"):
        possible.discard(AUTH)
    if CGROUPS not in possible:
        return possible, []
    info = discovery.connect(run_options.engine).raw_info()
    used = CGROUPS in real_features.used(site)
    own = words(run_options.cluster.get("features", ()))
    wanted = ["cgroups" if run_options.trust else "limits"]
    wanted += [name for name in own if name in real_features.CGROUP_FEATURES]
    try:
        fit.check_cgroups(make_plan(make_spec({"features": wanted})), info, build)
    except SpecError as error:
        change = Change(MAIN, None, str(error), "cgroups")
        subject = "the site's cgroups were not tried"
        fix = "Use an engine that can give cgroups, or vouch for them with --assume cgroups."
        doubt = Finding("warning", MAIN, None, f"{subject}: {error}", fix).in_doubt(subject)
        if used:
            return possible - {CGROUPS}, [change, doubt]
        return possible - {CGROUPS}, [change] if run_options.trust else []
    notes: list[Change | Finding] = []
    private = site.with_plugin("tmpfs", "jobcontainertype", "namespacetype")
    if private and "cgroups" not in wanted and CONTAINERS not in run_options.site.assume:
        message = f"{private.raw} sets up every job, but needs SYS_ADMIN and was not tried"
        fix = f"Give --trust, or vouch for it with --assume {CONTAINERS}."
        found = Finding.at(private, "warning", message, fix)
        notes.append(found.in_doubt(f"{private.raw} was not tried"))
    ours = f"cgroup/v{info.get('CgroupVersion', 1)}"
    plugin = find(site.pairs("cgroup.conf"), "cgroupplugin")
    if plugin and plugin.value in {"cgroup/v1", "cgroup/v2"} - {ours}:
        message = f"the engine has {ours}, which runs in place of {plugin.value}"
        change = Change(plugin.file, plugin.line, message, plugin.value)
        notes += [change] if used else []
    return possible, notes
