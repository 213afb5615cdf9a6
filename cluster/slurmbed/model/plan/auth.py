"""How Slurm's programs prove who they are: through munge, or through Slurm's own daemons."""

import re

from slurmbed.model.plan.draft import Draft
from slurmbed.model.plan.features.rest import JWT_KEY
from slurmbed_images.protocol import Variable


def add(draft: Draft) -> None:
    """This follows the features, as it changes every host."""
    spec, conf = draft.spec, draft.conf
    because = f'the cluster has auth="{spec.auth}"'
    conf.require("AuthType", f"auth/{spec.auth}", because=because)
    keyed = re.search("jwt_key=|jwks=", conf.get("AuthAltParameters") or "")
    if "jwt" in (conf.get("AuthAltTypes") or "") and not keyed:
        draft.hosts[spec.controller].env[Variable.JWT_KEY] = JWT_KEY
    if spec.auth == "munge":
        draft.need("munge", 'a cluster without auth="slurm"')
        return
    draft.need("auth_slurm", 'auth="slurm"')
    conf.require("CredType", "cred/slurm", because=because)
    for host in draft.hosts.values():
        host.env[Variable.SLURM_KEY] = "1"
        # LDMS has no other way to authenticate.
        if not spec.has("notifier"):
            host.daemons.remove("munged")
