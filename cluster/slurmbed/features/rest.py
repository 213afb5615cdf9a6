"""slurmrestd on the controller's port 6820, which accepts the tokens of `scontrol token`."""

from slurmbed.plan.draft import Draft
from slurmbed.plan.model import SHARED

PORT = 6820
# The controller makes it, with the cluster's other keys.
JWT_KEY = f"{SHARED}/state/jwt_hs256.key"

_BECAUSE = "the feature `rest` takes tokens that are signed with the cluster's own key"


def add(draft: Draft) -> None:
    host = draft.hosts[draft.spec.controller]
    host.daemons.append("slurmrestd")
    host.env |= {"SLURMBED_REST_PORT": str(PORT), "SLURMBED_JWT_KEY": JWT_KEY}
    draft.services.append("slurmrestd")
    draft.packages.append("slurm-wlm-jwt-plugin")
    draft.conf.require("AuthAltTypes", "auth/jwt", because=_BECAUSE)
    draft.conf.require("AuthAltParameters", f"jwt_key={JWT_KEY}", because=_BECAUSE)
