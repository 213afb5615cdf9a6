"""Hold each plugin that the model leaves out against the build, as no daemon will load it."""

from collections.abc import Iterator

from slurmbed.model.build import BUILT_IN, Build
from slurmbed.model.site.reader import Site
from slurmbed.model.site.syntax import Pair
from slurmbed.report.finding import Finding

# The keys from which the model takes plugins, and the type of those.
_TYPES = {
    "acctgatherenergytype": "acct_gather_energy",
    "acctgatherfilesystemtype": "acct_gather_filesystem",
    "acctgatherinfinibandtype": "acct_gather_interconnect",
    "acctgatherinterconnecttype": "acct_gather_interconnect",
    "acctgatherprofiletype": "acct_gather_profile",
    "authalttypes": "auth",
    "authtype": "auth",
    "burstbuffertype": "burst_buffer",
    "certgentype": "certgen",
    "certmgrtype": "certmgr",
    "credtype": "cred",
    "jobcomptype": "jobcomp",
    "jobcontainertype": "job_container",
    "mpidefault": "mpi",
    "namespacetype": "namespace",
    "nodefeaturesplugins": "node_features",
    "switchtype": "switch",
    "taskplugin": "task",
    "tlstype": "tls",
}
# Slurm builds these only where it finds a library, so one build says nothing of another.
_OPTIONAL = (
    "acct_gather_energy/ipmi acct_gather_energy/xcc acct_gather_interconnect/ofed "
    "acct_gather_profile/hdf5 acct_gather_profile/influxdb auth/jwt auth/slurm "
    "burst_buffer/datawarp cred/slurm jobcomp/elasticsearch jobcomp/kafka jobcomp/mysql mpi/pmix "
    "switch/hpe_slingshot tls/s2n"
)


def find(site: Site, contained: Site, build: Build) -> Iterator[Finding]:
    """Yield a finding for each plugin that only `site` names, and that the build does not have."""
    for key, kind in _TYPES.items():
        pair, kept = site.setting(key), contained.items(key)
        for item in pair.items if pair else ():
            if pair and item not in kept and (finding := _judge(pair, kind, item, build)):
                yield finding


def _judge(pair: Pair, kind: str, item: str, build: Build) -> Finding | None:
    given, _, name = item.rpartition("/")
    if build.release.has_namespace_plugins and kind in ("job_container", "namespace"):
        # It takes the old type for the new.
        kind, given = "namespace", given.replace("job_container", "namespace")
    plugin = f"{given or kind}/{name}"
    # One file has both plugins.
    file = "auth_slurm" if plugin == "cred/slurm" else plugin.replace("/", "_")
    if given in ("", kind) and file in build.plugins:
        return None
    message = f"{pair.raw}: Slurm {build.release} has no such plugin as {item}, and cannot start"
    prefix = f"{kind}_"
    names = [other.removeprefix(prefix) for other in build.plugins if other.startswith(prefix)]
    fix = f"Its {kind} plugins include {', '.join(names)}." if names else "See its release notes."
    if given not in ("", kind) or name != name.lower():
        fix = f"Write {kind}/{name.lower()} in place of {item}."
    elif plugin.partition("_v")[0] in _OPTIONAL.split() and build.release.has_plugin(plugin):
        built_in = BUILT_IN.get(str(build.release))
        if built_in and built_in.origin == build.origin:
            return None
        message = f"{pair.raw}: this build has no {file}.so that can be loaded"
        fix = "Install that plugin and its libraries with the site's Slurm."
        return Finding.at(pair, "warning", message, fix)
    return Finding("error", pair.file, pair.line, message, fix, subject=f"{pair.key} has {item}")
