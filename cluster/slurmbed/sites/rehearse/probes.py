"""The jobs that a rehearsal runs on the model, one at a time so that none preempts another."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from itertools import islice

from slurmbed.actions.jobs import Job
from slurmbed.api.cluster import over
from slurmbed.api.handle import Handle
from slurmbed.base import progress
from slurmbed.base.errors import CommandError, EngineError, SlurmbedError, WaitError, WaitTimeout
from slurmbed.base.text import encode
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.model.plan.model import USER
from slurmbed.model.site import gres, ranges
from slurmbed.model.site.access import Access
from slurmbed.model.site.model import ScaleModel
from slurmbed.model.site.reader import Site
from slurmbed.sites.rehearse import health, refusals
from slurmbed.sites.rehearse.checks import Check

_PROBE = (files(__package__) / "probe.sh").read_text()
_MEMORY = (files(__package__) / "memory.sh").read_text()
_ROLL_CALL = (files(__package__) / "roll-call.sh").read_text()
# After a failed prolog, a requeued job would wait for minutes to fail again.
_ONCE = "--no-requeue"
_RESERVATION = "rehearsal"


@dataclass(frozen=True)
class Entry:
    """A partition, with the options by which a job was seen to get through it."""

    access: Access
    options: tuple[str, ...]


class Skip(Exception):
    """A check has nothing to try here."""


class Workload:
    def __init__(
        self,
        handle: Handle,
        site: Site,
        model: ScaleModel,
        options: Sequence[str],
        timeout: float,
    ) -> None:
        self._cluster, self._site, self._model = over(handle), site, model
        self._slurm = handle.deployment.slurm
        self._options, self._timeout = tuple(options), timeout
        self.entries: list[Entry] = []

    def checks(self) -> Iterator[tuple[Check, Access | None]]:
        """Yield each check as it ends, with the partition that it failed in."""
        default = self._model.layout.default_partition
        for access in sorted(self._model.access, key=lambda each: each.name != default):
            yield self._excused(self._partition(access)), access
        site, entries = self._site, self.entries
        wide = [each for each in entries if len(self._in_service(each.access)) > 1]
        several = [each for each in wide if each.access.partition.number("maxnodes", 2) > 1]
        yield self._first(
            "multi-node step", several, self._multi_node, "no partition runs two nodes"
        )
        scheduler, parameters = site.value("schedulertype"), site.value("schedulerparameters")
        if "builtin" in scheduler or "bf_interval=-1" in parameters:
            yield Check("het job", "skipped", "only the backfill scheduler starts them"), None
        else:
            single = [each for each in wide if _least(each.access) == 1]
            yield self._first("het job", single, self._het, "no partition runs two nodes")
        if site.value("maxarraysize") in ("0", "1"):
            yield Check("array", "skipped", "MaxArraySize allows none"), None
        else:
            yield self._first("array", entries, self._array)
        yield self._first("interactive step", entries, self._interactive)
        for node in self._model.gpu_nodes:
            holding = [each for each in entries if node in self._in_service(each.access)]
            none = f"no partition that works has {node} in service"
            yield self._first(f"GPU job on {node}", holding, partial(self._gpu_job, node), none)

    def memory_check(self) -> tuple[Check, Access | None]:
        """See that the limits of cgroup.conf leave a job the memory that it asked for."""

        def run(entry: Entry) -> str:
            options = (_ONCE, "--mem=512", *entry.options)
            try:
                job = self._cluster.sbatch(_MEMORY, *options, on=entry.access.on)
            except CommandError as error:
                said = encode(error.stderr).decode(errors="replace").strip()
                raise Skip(f"the site's limits give no job 512 MB: {said}") from None
            self._finish(job, entry.access.nodes)
            return f"a job used 64 of its 512 MB on {','.join(job.nodes)}"

        return self._first("memory limit", self.entries, run)

    def every_node(self) -> tuple[Check, Access | None]:
        """Run a task on each node, in jobs as wide as the site lets its user have."""
        name, widths = "every node", list[int]()
        out = health.out_of_service(self._slurm)
        left = {node for node in self._model.nodes if node not in out}
        for entry in sorted(self.entries, key=lambda each: -len(each.access.nodes)):
            check = attempt(name, partial(self._call_roll, entry, left, widths))
            if check.outcome == "failed":
                return check, entry.access
        if left or not widths:
            which = ranges.brief(sorted(left)) or "a node"
            return Check(name, "skipped", f"no partition that works runs a job on {which}"), None
        count = len(self._model.nodes) - len(out)
        detail = f"a task ran on each of {count}, in steps of up to {max(widths)} nodes"
        return Check(name, "passed", detail), None

    def _call_roll(self, entry: Entry, left: set[str], widths: list[int]) -> str:
        """Take the nodes that answer out of `left`. A job that is turned away is halved."""
        nodes, least = self._in_service(entry.access), _least(entry.access)
        width, widest = entry.access.partition.number("maxnodes", len(nodes)), 0
        while waiting := [node for node in nodes if node in left][:width]:
            spare = (node for node in nodes if node not in waiting)
            asked = [*waiting, *islice(spare, max(0, least - len(waiting)))]
            shape = f"--nodes={len(asked)}", f"--nodelist={ranges.collect(asked)}"
            try:
                seen = self._batch(entry, 1, *shape, "--ntasks-per-node=1", script=_ROLL_CALL)
            except (CommandError, WaitError) as error:
                if isinstance(error, WaitError) and not refusals.LIMIT.search(str(error)):
                    raise
                if len(waiting) == 1:
                    nodes.remove(waiting[0])
                width = len(waiting) // 2 or widest or 1
                continue
            # A policy may send the job elsewhere.
            answered = {each["host"] for each in seen}
            nodes = [node for node in nodes if node in answered or node not in waiting]
            left -= answered
            widths.append(len(answered))
            width = widest = max(widest, width)
        return ""

    def script(self, name: str, text: bytes) -> Check:
        """Run a user's own script with its own options."""

        def run() -> str:
            script = text.decode(errors="surrogateescape")
            job = self._cluster.sbatch(script, _ONCE, *self._options)
            self._finish(job, self._model.nodes)
            return f"ran on {','.join(job.nodes)}"

        return attempt(f"job {name}", run)

    def _partition(self, access: Access) -> Check:
        name = f"partition {access.name}"
        if access.closed:
            return Check(name, "skipped", access.closed)
        if not (nodes := self._in_service(access)):
            return Check(name, "failed", "none of its nodes is in service")

        if access.partition.is_on("reqresv"):
            return attempt(name, lambda: self._enter_reserved(access, nodes))
        return attempt(name, lambda: self._enter(access, nodes))

    def _enter(self, access: Access, nodes: Sequence[str], *needed: str) -> str:
        options = [f"--partition={access.name}", *needed]
        options += [f"--account={access.account}"] if access.account else []
        options += [f"--qos={access.qos}"] if access.qos else []
        options += [f"--nodes={_least(access)}"] if _least(access) > 1 else []
        # Sites commonly refuse a job without a time limit, or without a GPU where there are some.
        extras: list[tuple[str, ...]] = [(), ("--time=1",)]
        if any(gres.has_gpus(self._model.layout.nodes[node]) for node in nodes):
            extras.append(("--time=1", "--gres=gpu:1"))
        held = ""
        for extra in extras:
            entry = Entry(access, (*options, *extra, *self._options))
            try:
                seen = self._batch(entry, _least(access))
                break
            except (CommandError, WaitError) as error:
                refused = isinstance(error, CommandError) or refusals.LIMIT.search(str(error))
                if not refused or extra == extras[-1]:
                    raise
                if not extra and "PartitionTimeLimit" in str(error):
                    held = "; without --time a job gets more than MaxTime, and never starts"
        if not needed:
            self.entries.append(entry)
        return f"ran on {_hosts(seen)} with {' '.join(entry.options)}{held}"

    def _enter_reserved(self, access: Access, nodes: Sequence[str]) -> str:
        name = f"ReservationName={_RESERVATION}"
        settings = [name, f"Users={USER}", f"Nodes={','.join(nodes)}", "Flags=IGNORE_JOBS"]
        argv = ["scontrol", "create", "reservation", *settings, "StartTime=now", "Duration=60"]
        self._slurm.do(*argv)
        try:
            return self._enter(access, nodes, f"--reservation={_RESERVATION}")
        finally:
            health.await_epilogs(self._slurm, self._timeout)
            self._cluster.run(["scontrol", "delete", name], user="root")

    def _first(
        self,
        name: str,
        entries: Sequence[Entry],
        action: Callable[[Entry], str],
        without: str = "no partition runs a job",
    ) -> tuple[Check, Access | None]:
        """Try one partition after another while the site's limits are what refuses the job."""
        check = Check(name, "skipped", without if self.entries else "no partition runs a job")
        for entry in entries:
            if not self._in_service(entry.access):
                check = Check(
                    name, "skipped", f"the nodes of {entry.access.name} are out of service"
                )
                continue
            check = attempt(name, partial(action, entry))
            if check.outcome == "failed" and refusals.LIMIT.search(check.detail):
                check = Check(name, "skipped", f"the site's limits forbid it: {check.detail}")
            elif (check := self._excused(check)).outcome != "skipped":
                return check, entry.access
        return check, None

    def _excused(self, check: Check) -> Check:
        if check.outcome == "failed" and refusals.is_deliberate(self._site, check.detail):
            return Check(check.name, "skipped", f"{refusals.POLICY}: {check.detail}")
        return check

    def _multi_node(self, entry: Entry) -> str:
        count = max(2, _least(entry.access))
        seen = self._batch(entry, count, f"--nodes={count}", "--ntasks-per-node=1")
        _expect(len({each["host"] for each in seen}) == count, "its tasks shared a node", seen)
        return f"ran on {_hosts(seen)}"

    def _het(self, entry: Entry) -> str:
        seen = self._batch(entry, 2, "--ntasks=1", ":", *entry.options, "--ntasks=1")
        _expect(all(each["het"] == "2" for each in seen), "it did not have two components", seen)
        return f"ran on {_hosts(seen)}"

    def _array(self, entry: Entry) -> str:
        seen = self._batch(entry, 2 * _least(entry.access), "--array=0-1")
        _expect({each["index"] for each in seen} == {"0", "1"}, "a task is missing", seen)
        return f"two tasks ran on {_hosts(seen)}"

    def _gpu_job(self, node: str, entry: Entry) -> str:
        seen = self._batch(entry, _least(entry.access), f"--nodelist={node}", "--gres=gpu:1")
        _expect(all(each["gpus"] for each in seen), "its step was given no GPU", seen)
        return f"got GPU {seen[0]['gpus']}"

    def _interactive(self, entry: Entry) -> str:
        own_step = "use_interactive_step" in self._site.value("launchparameters").lower()
        argv = ["salloc", *entry.options] if own_step else ["srun", *entry.options, "--pty", "bash"]
        access = entry.access
        with self._cluster.terminal(argv, on=access.on) as terminal:
            terminal.expect(re.compile(r"[$#>] $"), self._timeout)
            terminal.send('echo "job=$SLURM_JOB_ID on $SLURMD_NODENAME."; exit')
            node = terminal.expect(re.compile(r"job=\d+ on (\S+)\."), self._timeout)[1]
            terminal.wait(self._timeout)
        return f"{'salloc' if own_step else 'srun --pty'} gave a shell on {node}"

    def _batch(
        self, entry: Entry, tasks: int, *options: str, script: str = _PROBE
    ) -> list[dict[str, str]]:
        """Run the probe, and return what each of its tasks saw."""
        access = entry.access
        job = self._cluster.sbatch(script, _ONCE, *entry.options, *options, on=access.on)
        self._finish(job, access.nodes, past_limits=script is not _ROLL_CALL)
        lines = re.findall(r"(?m)^task (.*)", job.output)
        seen = [dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines]
        _expect(len(seen) >= tasks, f"{len(seen)} of its {tasks} tasks ran", job.output)
        return seen

    def _finish(self, job: Job, nodes: Sequence[str], *, past_limits: bool = True) -> None:
        """An array's tasks wait `past_limits` for each other. A lone job would wait for ever."""

        def probe() -> Job | NotYet:
            try:
                return job.wait("COMPLETED", timeout=5)
            except WaitTimeout as error:
                if not set(nodes) - set(health.out_of_service(self._slurm)):
                    raise WaitError("all its nodes went out of service") from None
                seen = str(error).partition("last seen: ")[2]
                if not past_limits and refusals.LIMIT.search(seen):
                    raise WaitError(seen) from None
                return NotYet(seen)

        try:
            wait_for("the job to complete", probe, self._timeout, "--timeout gives it longer.")
        except SlurmbedError:
            self._cluster.run(["scancel", str(job.id)], user="root")
            raise

    def _in_service(self, access: Access) -> list[str]:
        out = health.out_of_service(self._slurm)
        return [node for node in access.nodes if node not in out]


def attempt(name: str, action: Callable[[], str], failure: type[Exception] = WaitError) -> Check:
    """Return how an action went. A refused command fails the check, as does a `failure`."""
    progress.phase(f"trying: {name}")
    try:
        return Check(name, "passed", action())
    except Skip as reason:
        return Check(name, "skipped", str(reason))
    except EngineError:
        raise
    except CommandError as error:
        said = encode(error.stderr or "").decode(errors="replace")
        return Check(name, "failed", said.strip() or str(error))
    except failure as error:
        return Check(name, "failed", str(error))


def _least(access: Access) -> int:
    least = access.partition.number("minnodes", 1)
    return least if 1 < least <= len(access.nodes) else 1


def _hosts(seen: list[dict[str, str]]) -> str:
    return ",".join(sorted({each["host"] for each in seen}))


def _expect(holds: bool, otherwise: str, seen: object) -> None:
    if not holds:
        raise WaitError(f"the job completed, but {otherwise}: {seen}")
