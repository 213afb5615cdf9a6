"""Have each script that a site names read by its interpreter, as most never run in a rehearsal."""

from slurmbed.model.site.model import Contained
from slurmbed.model.site.notes import Change
from slurmbed.report.finding import Finding
from slurmbed.sites.controller.container import LoneController
from slurmbed.sites.rehearse.diagnosis import Diagnosis
from slurmbed_images.protocol import CONF_DIR


def check(diagnosis: Diagnosis, bench: LoneController, contained: Contained) -> None:
    files, named = contained.files, {name: pair for pair, name in contained.scripts}
    helpers = [n for n in contained.mentioned if n.endswith(".sh") or files[n].startswith(b"#!")]
    if not (names := [*named, *helpers]):
        return
    paths = [f"{CONF_DIR}/{name}" for name in names]
    results = bench.examine({name: files[name] for name in names}, "syntax", *paths)
    for name, (outcome, line, why) in zip(names, results, strict=True):
        pair = named.get(name)
        if outcome == "unread" and pair:
            message = f"the syntax of this {pair.key} is not checked: {why}"
            diagnosis.add(Change(name, line, message, "that script's syntax"))
        elif outcome == "broken" and pair:
            message = f"{pair.key} cannot be run: {why}"
            diagnosis.add(Finding("error", name, line, message, "Correct the script."))
            # What follows from it would be reported too.
            for each in (each for each, script in contained.scripts if script == name):
                diagnosis.set_aside(each, each.with_value("/bin/true"))
        elif outcome == "broken":
            message = f"a script names this file, which cannot be run: {why}"
            diagnosis.add(Finding("warning", name, line, message, "Correct the script."))
