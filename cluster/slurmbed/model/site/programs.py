"""The scripts and plugins that a site names: find them in its folder, judge them, carry them."""

import posixpath
import re
from collections.abc import Collection

from slurmbed.model.site.capture import ELSEWHERE
from slurmbed.model.site.carrying import carry, carry_the_rest
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.folder import is_pattern
from slurmbed.model.site.reader import CONTAINERS, DATABASE, MAIN, PLUGSTACK, Site
from slurmbed.model.site.syntax import Pair
from slurmbed.report.finding import Finding
from slurmbed_images.protocol import BRIDGE, CONF_DIR

# What every job runs.
_JOB_SCRIPTS = (
    "prolog epilog prologslurmctld epilogslurmctld taskprolog taskepilog srunprolog srunepilog"
)
_OTHER_SCRIPTS = (
    "healthcheckprogram mailprog rebootprogram resumeprogram resumefailprogram suspendprogram "
    "resvprolog resvepilog unkillablestepprogram slurmctldprimaryonprog slurmctldprimaryoffprog"
)
LUA_PLUGINS = {
    "jobsubmitplugins": "job_submit.lua",
    "clifilterplugins": "cli_filter.lua",
    "burstbuffertype": "burst_buffer.lua",
    "jobcomptype": "jobcomp.lua",
    "defruntimeplugin": "runtime.lua",
}
# The plugins that see each request.
POLICIES = ("jobsubmitplugins", "clifilterplugins")
# The keys of other files that name a script.
_ELSEWHERE = {
    DATABASE: "archivescript storagepassscript",
    CONTAINERS: "initscript clonensscript clonensepilog",
}
_ELF = b"\x7fELF"


def adapt(editor: Editor, assume: Collection[str]) -> None:
    """Carry the scripts and plugins to the hosts, but for the paths or names in `assume`."""
    for conf, keys in _keys(editor.site).items():
        for pair in editor.settings(*keys, conf=conf):
            _adapt_script(editor, pair, assume)
    for key, name in LUA_PLUGINS.items():
        _adapt_lua(editor, key, name)
    _adapt_stack(editor, assume)
    carry_the_rest(editor)


def policies(site: Site) -> list[str]:
    """Return the names of the Lua scripts that see each request."""
    names = (LUA_PLUGINS[key] for key in POLICIES if site.with_plugin("lua", key))
    return list(filter(site.folder.has, names))


def named(site: Site) -> list[Pair]:
    """Return the settings that name a program."""
    by_conf = _keys(site).items()
    return [pair for conf, keys in by_conf for pair in site.pairs(conf) if pair.name in keys]


def spank_plugins(site: Site) -> list[tuple[Pair, str]]:
    """Return each line of plugstack.conf that loads a plugin, with the plugin's path."""
    pairs = (pair for pair in site.heads(PLUGSTACK) if pair.name in ("required", "optional"))
    return [(pair, pair.value.split()[0]) for pair in pairs if pair.value]


def _keys(site: Site) -> dict[str, list[str]]:
    """Return the keys that name a program, for each configuration file."""
    keys = [*_JOB_SCRIPTS.split(), *_OTHER_SCRIPTS.split()]
    if site.value("jobcomptype").endswith("script"):
        keys.append("jobcomploc")
    return {MAIN: keys, **{conf: names.split() for conf, names in _ELSEWHERE.items()}}


def _adapt_script(editor: Editor, pair: Pair, assume: Collection[str]) -> None:
    folder = editor.site.folder
    # Only RebootProgram takes arguments.
    path = pair.value.partition(" ")[0] if pair.name == "rebootprogram" else pair.value
    if path.lower() in ("", "none", "/bin/true", "/bin/false", "/usr/bin/true", "/usr/bin/false"):
        return
    actions = [line[0].value for line in editor.site.lines("poweraction")]
    if _assumed(path, [*assume, *actions]):
        _leave_out(editor, pair, "it is taken on trust")
        return
    if names := folder.locate(path):
        for name in names:
            _judge_script(editor, pair, name)
        if folder.inside(path) is None or path.startswith("/"):
            target = posixpath.join(posixpath.dirname(names[0]), posixpath.basename(path))
            moved = pair.value.replace(path, f"{CONF_DIR}/{target}", 1)
            editor.replace(pair, moved, "the folder's copy is used")
        return
    if (own := folder.inside(path)) is not None and folder.is_unseen(folder.name_for(path)):
        _leave_out(editor, pair, "it was not captured")
        return
    if own is not None:
        if is_pattern(path):
            editor.find(pair, "warning", f"{pair.raw} matches no file", "Add the scripts.")
        else:
            fix = f"Put {own} in the folder."
            editor.find(pair, "error", f"{pair.raw}: no such file in the folder", fix)
    elif pair.name in _JOB_SCRIPTS.split():
        message = f"{pair.raw} runs for every job, but is not in the folder and was not tried"
        fix = f"Copy it into the folder, or vouch for it with --assume {path}."
        found = Finding.at(pair, "warning", message, fix)
        editor.findings.append(found.in_doubt(f"{pair.raw} was not tried"))
    _leave_out(editor, pair, "it is not in the folder")


def _leave_out(editor: Editor, pair: Pair, why: str) -> None:
    if pair.name in ("suspendprogram", "resumeprogram", "jobcomploc"):
        # Without these, Slurm refuses the settings that go with them.
        editor.replace(pair, "/bin/true", why, "that program")
    else:
        editor.drop(pair, why, "that program")


def _judge_script(editor: Editor, pair: Pair, name: str) -> None:
    """Carry a script, and find what would keep it from starting: most never run in a model."""
    content = carry(editor, name)
    first = content.partition(b"\n")[0]
    if not editor.modes[name] & 0o111:
        editor.modes[name] |= 0o555
        editor.find(pair, "error", f"{pair.raw}: {name} is not executable", f"chmod +x {name}")
    if content.startswith(_ELF):
        return
    if not first.startswith(b"#!"):
        message = f"{pair.key} cannot be run: it does not start with #!"
        fix = "Make #!/bin/sh, or the like, its very first bytes."
        editor.findings.append(Finding("error", name, 1, message, fix))
    elif first.endswith(b"\r"):
        message = f"{pair.key} cannot be run: its #! line ends in a carriage return"
        editor.findings.append(Finding("error", name, 1, message, "Save it with LF line ends."))
    else:
        editor.scripts.append((pair, name))


def _adapt_lua(editor: Editor, key: str, name: str) -> None:
    pair, folder = editor.site.setting(key), editor.site.folder
    spellings = [item.lower() for item in pair.items if item.endswith("lua")] if pair else []
    if not pair or not any(re.fullmatch(r"(\w+/)?lua", spelling) for spelling in spellings):
        return
    if folder.has(name):
        carry(editor, name)
    elif folder.is_unseen(name):
        editor.drop_items(pair, spellings, f"{name} was not captured", "that plugin")
    else:
        message = f"{pair.raw} needs {name}, which is not in the folder"
        editor.find(pair, "error", message, f"Put {name} beside slurm.conf.")
        editor.drop_items(pair, spellings, f"{name} is missing", "that plugin")


def _adapt_stack(editor: Editor, assume: Collection[str]) -> None:
    site = editor.site
    for pair in editor.settings("plugstackconfig"):
        if PLUGSTACK not in site.confs and not _assumed(pair.value, assume):
            message = f"{pair.raw} is not in the folder; without it Slurm loads no SPANK plugin"
            fix = f"Copy it into the folder, or vouch for it with --assume {pair.value}."
            found = Finding.at(pair, "warning", message, fix)
            editor.findings.append(found.in_doubt(f"{pair.raw} was not tried"))
        editor.drop(pair, "its lines are in the model's plugstack.conf")
    for pair, path in spank_plugins(site):
        if path == BRIDGE:
            # The capture of a slurmbed cluster has it, and each build brings its own.
            editor.put(pair, None)
        elif _assumed(path, assume):
            editor.drop(pair, "it is taken on trust", "that plugin")
        elif names := site.folder.locate(path) or _in_plugin_dir(site, path):
            carry(editor, names[0])
            value = pair.value.replace(path, f"{CONF_DIR}/{names[0]}", 1)
            editor.put(pair, pair.with_text(f"{pair.key} {value}", value))
            if value != pair.value:
                editor.note(pair, f"{path} became the folder's copy, {CONF_DIR}/{names[0]}")
        elif pair.name == "optional":
            editor.drop(pair, "it is not in the folder", "that plugin")
        elif site.folder.is_unseen(site.folder.name_for(path)):
            message = f"the SPANK plugin {path} was not captured, and so was not tried"
            fix = f"Capture on a host that has it, or vouch for it with --assume {path}."
            found = Finding.at(pair, "warning", message, fix)
            editor.findings.append(found.in_doubt(message))
            editor.drop(pair, "it was not captured", "that plugin")


def _in_plugin_dir(site: Site, path: str) -> list[str]:
    """Return the captured copies of a plugin that is named without its folder."""
    captured = (name for name in site.folder.names if name.startswith(f"{ELSEWHERE}/"))
    return [name for name in captured if posixpath.basename(name) == path]


def _assumed(path: str, assume: Collection[str]) -> bool:
    return path in assume or posixpath.basename(path) in assume
