"""The censor for what is said of a running cluster."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

from slurmbed.actions.publish import state
from slurmbed.base.secrets import Censor, censoring_errors
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.runtime import SCRIPT
from slurmbed.model.spec import privacy
from slurmbed.model.spec.model import Spec
from slurmbed_configless.envelope import SIZE_LIMIT


def specs(deployment: Deployment) -> list[Spec]:
    """Return the specs whose files a host may have: the published, the staged and the boot's."""
    return [*state.stored_specs(deployment), deployment.plan.spec]


def censor_of(deployment: Deployment) -> Censor:
    return privacy.censor_for(*specs(deployment))


def publishing(deployment: Deployment, edit: Mapping[str, Any]) -> AbstractContextManager[None]:
    """Censor the errors of a publication, which may quote files that it then took back."""

    def make_censor() -> Censor:
        given = {SCRIPT: edit.get("runtime")}
        for option, suffix in (("plugins", ".py"), ("files", "")):
            if isinstance(table := edit.get(option), Mapping):
                given |= {f"{name}{suffix}": content for name, content in table.items()}
        # A larger file is refused unread.
        files = (
            (name, content)
            for name, content in given.items()
            if isinstance(content, bytes) and len(content) <= SIZE_LIMIT
        )
        return privacy.censor_for(*specs(deployment), more=files)

    return censoring_errors(make_censor)
