"""slurmrestd on the controller's port 6820, which accepts the tokens of `scontrol token`."""

from slurmbed.model.plan.draft import Draft
from slurmbed.model.plan.slurm_conf import SlurmConf
from slurmbed_images.protocol import Service, Shared, Variable

PORT = 6820
# The controller makes it, with the cluster's other keys.
JWT_KEY = f"{Shared.STATE}/jwt_hs256.key"

_BECAUSE = "the feature `rest` takes tokens that are signed with the cluster's own key"


def add(draft: Draft) -> None:
    draft.need("rest", "the feature rest")
    host = draft.hosts[draft.spec.controller]
    host.daemons.append("slurmrestd")
    host.env |= {Variable.REST_PORT: str(PORT), Variable.JWT_KEY: JWT_KEY}
    # With no database to reach, the slurmdbd plugin would not load.
    accounting = draft.spec.has("accounting")
    jobs, database = host.build.release.rest_plugins
    host.env[Variable.REST_PLUGINS] = f"{jobs},{database}" if accounting else jobs
    draft.services.append(Service.SLURMRESTD)
    accept_tokens(draft.conf)


def accept_tokens(conf: SlurmConf) -> None:
    """slurm.conf and slurmdbd.conf have the same keys for this."""
    conf.require("AuthAltTypes", "auth/jwt", because=_BECAUSE)
    conf.require("AuthAltParameters", f"jwt_key={JWT_KEY}", because=_BECAUSE)
