"""A backup controller, which shares the primary's state and takes over when that falls silent."""

from slurmbed.plan import controller
from slurmbed.plan.draft import Draft


def add(draft: Draft) -> None:
    spec = draft.spec
    host = draft.add_host(spec.backup, "controller", "slurmctld")
    host.env["SLURMBED_PORT"] = controller.port(draft)
    # A backup that listened first would be taken for the primary by hosts that wait to fetch.
    host.env["SLURMBED_SLURMCTLD_AFTER"] = "slurmctld"
    draft.conf.require(
        "SlurmctldHost",
        spec.controller,
        spec.backup,
        because="controller= and backup= name those hosts",
    )
