"""A backup controller, which shares the primary's state and takes over when that falls silent."""

from slurmbed.model.plan import controller
from slurmbed.model.plan.draft import Draft
from slurmbed_images.protocol import Variable


def add(draft: Draft) -> None:
    spec = draft.spec
    host = draft.add_host(spec.backup, "controller", "slurmctld")
    host.env[Variable.PORT] = controller.port(draft)
    # The primary listens before it serves, and a backup that starts in between deadlocks with it
    # for half a minute. Its heartbeat file, named here from the folder of services, comes later.
    host.env[Variable.SLURMCTLD_AFTER] = "../state/heartbeat"
    draft.conf.require(
        "SlurmctldHost",
        spec.controller,
        spec.backup,
        because="controller= and backup= name those hosts",
    )
