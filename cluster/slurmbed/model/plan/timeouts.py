"""Slurm's timeouts: short enough that a test can wait for them.

They grow with the cluster, as all its hosts share one machine's processors.
"""

from slurmbed.model.plan import membership
from slurmbed.model.plan.draft import Draft

# Above this, slurmctld warns that it cannot tolerate faults.
_LONGEST_MESSAGE_TIMEOUT = 100


def add(draft: Draft) -> None:
    if not draft.spec.defaults:
        return
    conf, nodes = draft.conf, membership.listed(draft.spec)
    conf.default("MessageTimeout", min(10 + nodes // 5, _LONGEST_MESSAGE_TIMEOUT))
    message = conf.get("MessageTimeout") or ""
    # One silent node stalls each round of pings for MessageTimeout and a little more, and slurmctld
    # can count the answers a round late. With any less, healthy nodes go down with a dead one.
    stall = (int(message) if message.isdecimal() else 10) + 2
    conf.default("SlurmdTimeout", min(2 * stall + nodes // 10, 300))
    conf.default("SlurmctldTimeout", 10 + nodes // 4)
    # A requeued job may not start again until its credential has expired.
    conf.default("AuthInfo", f"cred_expire={15 + nodes // 2}")
