"""Compare records before and after an upgrade, and say what it lost or changed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from slurmbed.report.finding import Finding
from slurmbed.report.units import counted
from slurmbed.sites.rehearse.checks import Check
from slurmbed.slurm_text.records import Fields

_EXAMPLES = 3
# Users write these, so a report shows only that they changed.
_FREE_TEXT = ("JobName", "Comment", "AdminComment", "WorkDir", "Command", "StdOut", "StdErr")
_LOST = "lost"


@dataclass
class RecordDiff:
    """The differences in one `kind` of record, such as `association`, which is kept in `file`."""

    kind: str
    file: str
    total: int = 0
    # By the field that changed, or else as lost.
    _counts: dict[str, int] = field(default_factory=dict)
    _examples: dict[str, list[str]] = field(default_factory=dict)

    def add(self, before: Mapping[str, Fields], after: Mapping[str, Fields]) -> None:
        """Compare more records, by name. What only the new release has does not count."""
        self.total += len(before)
        for name, old in before.items():
            if (new := after.get(name)) is None:
                self._note(_LOST, name)
            elif new != old:
                keys = [key for key in old if new.get(key, old[key]) != old[key]]
                # Much else follows from the end of a job in the queue.
                for key in ["JobState"] if "JobState" in keys else keys:
                    values = f" ({old[key] or 'unset'} -> {new[key] or 'unset'})"
                    self._note(key, name if key in _FREE_TEXT else name + values)

    def check(self) -> Check:
        """Return the check, which is passed only if all are as before. The findings say more."""
        name, all_of_them = f"upgrade of data: {self.kind}s", counted(self.total, self.kind)
        if not self._counts:
            return Check(name, "passed", f"{all_of_them}, as before")
        detail = ", ".join(f"{count:,} {_how(key)}" for key, count in self._counts.items())
        return Check(name, "failed", f"of {all_of_them}: {detail}", subject=name)

    def findings(self) -> Iterator[Finding]:
        fix = "Find the cause before you upgrade: try a later maintenance release, or ask SchedMD."
        for key, count in self._counts.items():
            examples = ", ".join(self._examples[key])
            message = f"after the upgrade, {counted(count, self.kind)} {_how(key)}, as: {examples}"
            yield Finding("error", self.file, None, message, fix, subject=message, loss=True)

    def _note(self, key: str, example: str) -> None:
        self._counts[key] = self._counts.get(key, 0) + 1
        if self._counts[key] <= _EXAMPLES:
            self._examples.setdefault(key, []).append(example)


def _how(key: str) -> str:
    return key if key == _LOST else f"with another {key}"
