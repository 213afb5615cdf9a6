"""Slurm's timeouts: short enough that a test can wait for them.

They grow with the cluster, as all its hosts share one machine's processors.
"""

from slurmbed.model.plan.draft import Draft
from slurmbed.model.plan.slurm_conf import SlurmConf

# Above this, slurmctld warns that it cannot tolerate faults.
_LONGEST_MESSAGE_TIMEOUT = 100
# Slurm's own SlurmdTimeout.
_LONGEST_SILENCE = 300


def add(draft: Draft) -> None:
    if not draft.spec.defaults:
        return
    conf, nodes = draft.conf, draft.spec.static_count
    conf.default("MessageTimeout", min(10 + nodes // 5, _LONGEST_MESSAGE_TIMEOUT))
    if conf.get("SlurmdTimeout") is None:
        _notice_dead_nodes(conf, nodes)
    conf.default("SlurmctldTimeout", min(10 + nodes // 4, _LONGEST_SILENCE))
    # A requeued job may not start again until its credential has expired. Yet the credential must
    # outlast a launch on all nodes.
    conf.default("AuthInfo", f"cred_expire={min(15 + nodes // 2, 120 + nodes // 10)}")


def _notice_dead_nodes(conf: SlurmConf, nodes: int) -> None:
    """Shorten SlurmdTimeout, without letting a silent node take healthy ones down with it.

    A silent node stalls each round of pings for MessageTimeout and a little more. slurmctld leaves
    a node that has just answered out of one round, and may count its answer to the next only after
    it has judged it. So with pings alone, the timeout must outlast two stalls.

    The poll for energy figures lifts that need. When due it goes before the pings, to every node
    but those known to be silent, and an answer counts as a sign of life. In a small cluster it also
    comes before the first pings of a slurmctld that has been away.
    """
    if conf.get("AcctGatherNodeFreq") is None:
        seconds = min(8 + nodes // 4, _LONGEST_SILENCE)
        conf.default("AcctGatherNodeFreq", seconds // 3 + 1)
    else:
        message = conf.get("MessageTimeout") or ""
        stall = (int(message) if message.isdecimal() else 10) + 2
        seconds = min(2 * stall + nodes // 10, _LONGEST_SILENCE)
    conf.default("SlurmdTimeout", seconds)
