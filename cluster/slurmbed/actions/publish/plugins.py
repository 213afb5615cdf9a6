"""Refuse the plugins that do not load, where no daemon would notice at a reconfigure."""

import textwrap

from slurmbed.actions.publish.edits import ENVELOPE
from slurmbed.actions.publish.reconfigure import Rejected
from slurmbed.base.errors import PublishError
from slurmbed.base.text import decode
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.model import Plan
from slurmbed.slurm_text.messages import Phrase
from slurmbed_configless import envelope
from slurmbed_images.protocol import CONF_DIR, Script
from slurmbed_runtime.prep.settings import KEY, Settings

_FILTER = f"{CONF_DIR}/cli_filter.lua"
_PATIENCE = 60


def check_python(deployment: Deployment, old: Plan, new: Plan) -> None:
    """Load the Python plugins that are new, changed or in the PrEp stack. Nothing is installed."""
    stacked = _stack(new)
    names = [
        f"prep/{name}" if name in stacked else name
        for name, source in new.spec.plugins.items()
        if name in stacked or source != old.spec.plugins.get(name)
    ]
    if not names:
        return
    host, argv = deployment.shell.live_host(), [Script.CHECK_PLUGINS, *names]
    packed = _file(new, ENVELOPE)
    if said := deployment.shell.run(host, argv, input=packed, timeout=_PATIENCE).stdout:
        raise PublishError(f"a plugin does not load:\n{_indented(said)}\nNothing was changed.")


def check_installed(deployment: Deployment, before: Plan, plan: Plan, running: list[str]) -> None:
    """Try the PrEp stack and a new cli_filter.lua, which are on a controller's disk."""
    if not (host := next((name for name in plan.named("controller") if name in running), None)):
        return
    if _stack(plan):
        done = deployment.shell.run(host, [Script.PREP, "--check"], check=False, timeout=_PATIENCE)
        if done.returncode:
            raise Rejected(f"slurmctld would not start:\n{_indented(done.stderr)}")
    script = _file(plan, _FILTER)
    if script and script != _file(before, _FILTER):
        done = deployment.shell.run(host, ["sbatch", "--version"], check=False, timeout=_PATIENCE)
        if Phrase.CLI_FILTER_NOT_LOADED.search(decode(done.stderr)):
            raise Rejected(f"cli_filter.lua does not load:\n{_indented(done.stderr)}")


def _file(plan: Plan, path: str) -> bytes:
    """Return one of the controller's files. A missing one is empty."""
    file = plan.hosts[plan.spec.controller].files.get(path)
    return file.content if file else b""


def _stack(plan: Plan) -> list[str]:
    settings = envelope.Envelope(_file(plan, ENVELOPE).decode()).settings
    return Settings.load(settings[KEY]).plugins if KEY in settings else []


def _indented(output: bytes) -> str:
    return textwrap.indent(decode(output).strip(), "  ")
