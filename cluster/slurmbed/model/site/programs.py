"""The scripts and plugins that a site names: find them in its folder, judge them, carry them."""

import posixpath
import re
from collections.abc import Collection

from slurmbed.base import secrets
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.folder import is_pattern
from slurmbed.model.site.notes import Change, Finding, UnusableSite
from slurmbed.model.site.reader import DATABASE, PLUGSTACK
from slurmbed.model.site.syntax import Pair
from slurmbed_images.protocol import CONF_DIR

MAX_CARRIED_BYTES = 64 << 20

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
_AS_THEY_ARE = ("runtime.lua", "scrun.lua", "burst_buffer.conf", "topology.yaml")
_NOT_CARRIED = ("acct_gather.conf", "helpers.conf", "job_container.conf", "namespace.yaml")
_ELF = b"\x7fELF"


def adapt(editor: Editor, assume: Collection[str]) -> None:
    """`assume` has the paths or names of those that only the real hosts can run."""
    folder = editor.site.folder
    scripted = editor.site.value("jobcomptype").endswith("script")
    keys = [*_JOB_SCRIPTS.split(), *_OTHER_SCRIPTS.split(), *["jobcomploc"] * scripted]
    for pair in editor.settings(*keys):
        _adapt_script(editor, pair, assume)
    for key, name in LUA_PLUGINS.items():
        _adapt_lua(editor, key, name)
    _adapt_stack(editor, assume)
    for name in filter(folder.has, _AS_THEY_ARE):
        _carry(editor, name)
    for name in filter(folder.has, _NOT_CARRIED):
        message = "the file is left out: it sets up hardware or outside services"
        editor.changes.append(Change(name, None, message, "all of it"))
    if folder.has(DATABASE):
        done = "cannot be read" if folder.is_private(DATABASE) else "is only read by slurmdbd"
        message = f"the file {done}: the model has its own"
        editor.changes.append(Change(DATABASE, None, message, "what it sets"))
    _carry_what_is_mentioned(editor)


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
    if folder.inside(path) is not None:
        if is_pattern(path):
            editor.find(pair, "warning", f"{pair.raw} matches no file", "Add the scripts.")
        else:
            fix = f"Put {folder.inside(path)} in the folder, or remove the setting."
            editor.find(pair, "error", f"{pair.raw}: no such file in the folder", fix)
    elif pair.name in _JOB_SCRIPTS.split():
        message = f"{pair.raw} runs for every job, but is not in the folder and was not tried"
        fix = f"Copy it into the folder, or vouch for it with --assume {path}."
        editor.find(pair, "warning", message, fix)
    _leave_out(editor, pair, "it is not in the folder")


def _leave_out(editor: Editor, pair: Pair, why: str) -> None:
    if pair.name in ("suspendprogram", "resumeprogram"):
        # Without these, Slurm refuses the rest of the power saving settings unread.
        editor.replace(pair, "/bin/true", why, "that program")
    else:
        editor.drop(pair, why, "that program")


def _judge_script(editor: Editor, pair: Pair, name: str) -> None:
    """The model would make a script executable, and most scripts never run in a rehearsal."""
    content = _carry(editor, name)
    first = content.partition(b"\n")[0]
    if not editor.site.folder.is_executable(name):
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


def _adapt_lua(editor: Editor, key: str, name: str) -> None:
    pair, folder = editor.site.setting(key), editor.site.folder
    spellings = [item.lower() for item in pair.items if item.endswith("lua")] if pair else []
    if not pair or not any(re.fullmatch(r"(\w+/)?lua", each) for each in spellings):
        return
    if folder.has(name):
        _carry(editor, name)
    else:
        message = f"{pair.raw} needs {name}, which is not in the folder"
        editor.find(pair, "error", message, f"Put {name} beside slurm.conf.")
        editor.drop_items(pair, spellings, f"{name} is missing", "that plugin")


def _adapt_stack(editor: Editor, assume: Collection[str]) -> None:
    site = editor.site
    for pair in editor.settings("plugstackconfig"):
        if PLUGSTACK not in site.confs and not _assumed(pair.value, assume):
            message = f"{pair.raw} is not in the folder; without it Slurm loads no SPANK plugin"
            editor.find(pair, "warning", message, "Copy it into the folder.")
        editor.drop(pair, "its lines are in the model's plugstack.conf")
    for pair in _stack(editor):
        if pair.name not in ("required", "optional") or not pair.value:
            continue
        path = pair.value.split()[0]
        if _assumed(path, assume):
            editor.drop(pair, "it is taken on trust", "that plugin")
        elif names := site.folder.locate(path):
            _carry(editor, names[0])
            value = pair.value.replace(path, f"{CONF_DIR}/{names[0]}", 1)
            editor.put(pair, pair.with_text(f"{pair.key} {value}", value))
            if value != pair.value:
                editor.note(pair, f"{path} became the folder's copy, {CONF_DIR}/{names[0]}")
        elif pair.name == "optional":
            editor.drop(pair, "it is not in the folder", "that plugin")


def _stack(editor: Editor) -> list[Pair]:
    return [line[0] for line in editor.site.confs.get(PLUGSTACK, ()) if line]


def _assumed(path: str, assume: Collection[str]) -> bool:
    return path in assume or posixpath.basename(path) in assume


def _carry(editor: Editor, name: str) -> bytes:
    content = editor.site.folder.read(name)
    editor.files[name] = content
    if sum(map(len, editor.files.values())) > MAX_CARRIED_BYTES:
        message = f"the scripts and plugins come to more than {MAX_CARRIED_BYTES >> 20} MiB"
        raise UnusableSite(Finding("error", name, None, message))
    return content


def _carry_what_is_mentioned(editor: Editor) -> None:
    """Carry the files that scripts name. Others stay behind: old copies may hold passwords."""
    folder = editor.site.folder
    left = {name for name in folder.names if name not in editor.files and " " not in name}
    left -= {*editor.site.confs, *_NOT_CARRIED}
    texts = [*editor.files.values()]
    texts += [pair.raw.encode(errors="replace") for pair in _stack(editor)]
    while texts:
        words = set(re.findall(r"[\w.+-]+", texts.pop().decode(errors="replace")))
        for name in sorted(name for name in left if words & _mentions(name)):
            left.remove(name)
            if folder.is_private(name) or secrets.holds_secret(name, folder.read(name)):
                message = "the file is left out: it holds a key or a password"
                editor.changes.append(Change(name, None, message, "what needs it"))
            else:
                texts.append(_carry(editor, name))
    # Scripts name their neighbours by the paths that the site's hosts have.
    carried = [name for name in editor.files if not name.startswith("/")]
    for home in folder.homes:
        editor.files |= {f"{home}/{name}": editor.files[name] for name in carried}


def _mentions(name: str) -> set[str]:
    """Return the words by which a script would name a file: its own, its module's, its folder's."""
    *folders, base = name.split("/")
    return {base, base.removesuffix(".lua"), base.removesuffix(".py"), *folders[-1:]}
