"""Slurm's timeouts: short enough that a test can wait for them.

They grow with the cluster, as all its hosts share one machine's processors.
"""

from slurmbed.plan.draft import Draft

# Above this, slurmctld warns that it cannot tolerate faults.
_LONGEST_MESSAGE_TIMEOUT = 100


def add(draft: Draft) -> None:
    if not draft.spec.defaults:
        return
    nodes = len(draft.with_role("node"))
    draft.conf.default("SlurmdTimeout", 15 + nodes // 2)
    draft.conf.default("SlurmctldTimeout", 10 + nodes // 4)
    draft.conf.default("MessageTimeout", min(10 + nodes // 5, _LONGEST_MESSAGE_TIMEOUT))
    # A requeued job may not start again until its credential has expired.
    draft.conf.default("AuthInfo", f"cred_expire={15 + nodes // 2}")
