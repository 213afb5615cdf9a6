"""Slurm's timeouts: short enough that a test can wait for them.

They grow with the cluster, as all its hosts share one machine's processors.
"""

from slurmbed.model.plan import membership
from slurmbed.model.plan.draft import Draft
from slurmbed.model.plan.slurm_conf import SlurmConf

# Above this, slurmctld warns that it cannot tolerate faults.
_LONGEST_MESSAGE_TIMEOUT = 100
_SLURMS_SLURMD_TIMEOUT = 300


def add(draft: Draft) -> None:
    if not draft.spec.defaults:
        return
    conf, nodes = draft.conf, membership.listed(draft.spec)
    conf.default("MessageTimeout", min(10 + nodes // 5, _LONGEST_MESSAGE_TIMEOUT))
    # Slurm's own two minutes, and a few times what a step on all nodes takes.
    ample = 120 + nodes // 10
    if conf.get("SlurmdTimeout") is None:
        _notice_dead_nodes(conf, min(8 + nodes // 4, ample + nodes // 10))
    conf.default("SlurmctldTimeout", min(10 + nodes // 4, ample))
    # A requeued job may not start again until its credential has expired.
    conf.default("AuthInfo", f"cred_expire={min(15 + nodes // 2, ample)}")


def _notice_dead_nodes(conf: SlurmConf, seconds: int) -> None:
    """Shorten SlurmdTimeout, without letting a silent node take healthy ones down with it.

    A silent node stalls each round of pings, for up to twice MessageTimeout. slurmctld leaves a
    node that has just answered out of one round, and may count its answer to the next only after
    it has judged it. The poll for energy figures prevents that: when due it goes before the pings,
    to every node but those known to be silent, and an answer counts as a sign of life.
    """
    if conf.get("AcctGatherNodeFreq") is None:
        conf.default("SlurmdTimeout", seconds)
        conf.default("AcctGatherNodeFreq", seconds // 3 + 1)
    else:
        conf.default("SlurmdTimeout", max(seconds, _SLURMS_SLURMD_TIMEOUT))
