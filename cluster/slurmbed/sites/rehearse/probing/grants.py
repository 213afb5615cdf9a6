"""Give the model's user the accounts and QOS that the site's policy demands, or sets itself."""

from collections.abc import Sequence

from slurmbed.model.plan.model import USER
from slurmbed.model.site.reader import Site
from slurmbed.model.spec.site import SiteOptions
from slurmbed.sites.rehearse.probing.probe_jobs import ProbeJobs
from slurmbed.sites.rehearse.requests.policy import NAME, Options, names_in
from slurmbed.slurm_text.messages import ERROR_TEXTS

# Slurm's words for a name that does not exist, or that the user may not use.
_REFUSALS = {"qos": ERROR_TEXTS["INVALID_QOS"], "account": ERROR_TEXTS["INVALID_ACCOUNT"]}


class Grants:
    """A name that does not exist is made only if no export says what the site has."""

    def __init__(self, jobs: ProbeJobs, site: Site, options: SiteOptions) -> None:
        self._jobs, self._site = jobs, site
        self._exported = {"account": options.accounts, "qos": options.qos or options.accounts}
        self._given: dict[str, set[str]] = {"account": set(), "qos": set()}
        self._guessed: set[str] = set()

    def for_way(self, way: Options) -> None:
        for kind in ("account", "qos"):
            self._give(kind, [way.get(kind) or ""])

    def for_refusal(self, said: str) -> bool:
        """Give all that the policy may have set, once for each kind. Say whether that was new."""
        if not (kind := self._refused_kind(said)) or kind in self._guessed:
            return False
        self._guessed.add(kind)
        names = names_in(map(self._site.folder.read, self._jobs.policies))
        # A script may put a QOS's name together.
        self._give(kind, [*self._existing(kind), *names] if kind == "qos" else names)
        return True

    def lacks_export(self, said: str) -> bool:
        """Say whether a name was refused that the site may have, as no export tells."""
        return bool(kind := self._refused_kind(said)) and not self._exported[kind]

    def sacctmgr(self, *words: str) -> str:
        done = self._jobs.cluster.run(["sacctmgr", *words], on="controller", user="root")
        return str(done.stdout)

    def _refused_kind(self, said: str) -> str:
        if not (self._site.has_accounting and self._jobs.policies):
            return ""
        return next((kind for kind, words in _REFUSALS.items() if words in said), "")

    def _existing(self, kind: str) -> list[str]:
        column = "Name" if kind == "qos" else "Account"
        return self.sacctmgr("-nP", "show", kind, f"format={column}").split()

    def _give(self, kind: str, texts: Sequence[str]) -> None:
        valid = dict.fromkeys(filter(NAME.fullmatch, map(str.lower, texts)))
        names = [name for name in valid if name not in self._given[kind]]
        if not (names and self._site.has_accounting):
            return
        self._given[kind].update(names)
        if not self._exported[kind]:
            self.sacctmgr("-i", "add", kind, f"name={','.join(names)}")
        if kind == "account" and (known := {*names} & {*self._existing(kind)}):
            self.sacctmgr("-i", "add", "user", USER, f"account={','.join(sorted(known))}")
        # A new association needs the QOS as well.
        if qos := self._given["qos"] & {*self._existing("qos")}:
            self.sacctmgr("-i", "modify", "user", USER, "set", f"qos+={','.join(sorted(qos))}")
