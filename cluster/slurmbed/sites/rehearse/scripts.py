"""Have each script that a site names read by its interpreter, as most never run in a rehearsal."""

from slurmbed.model.site.editor import Editor
from slurmbed.model.site.notes import Change
from slurmbed.report.finding import Finding
from slurmbed.sites.controller.agent import programs
from slurmbed.sites.controller.container import LoneController
from slurmbed.sites.rehearse.diagnosis import Diagnosis
from slurmbed_images.protocol import CONF_DIR


def check(diagnosis: Diagnosis, lone: LoneController, contained: Editor) -> None:
    files, named = contained.files, {name: pair for pair, name in contained.scripts}
    helpers = [n for n in contained.mentioned if n.endswith(".sh") or files[n].startswith(b"#!")]
    lone.write({name: files[name] for name in [*named, *helpers]})
    for name in [*named, *helpers]:
        outcome, line, why = lone.call(programs.check_syntax, f"{CONF_DIR}/{name}")
        pair = named.get(name)
        if outcome == "unread" and pair:
            message = f"the syntax of this {pair.key} is not checked: {why}"
            diagnosis.add(Change(name, line, message, "that script's syntax"))
        elif outcome == "broken" and pair:
            message = f"{pair.key} cannot be run: {why}"
            diagnosis.add(Finding("error", name, line, message, "Correct the script."))
            # What follows from it would be reported too.
            for setting in (setting for setting, script in contained.scripts if script == name):
                diagnosis.set_aside(setting, setting.with_value("/bin/true"))
        elif outcome == "broken":
            message = f"a script names this file, which cannot be run: {why}"
            diagnosis.add(Finding("warning", name, line, message, "Correct the script."))
