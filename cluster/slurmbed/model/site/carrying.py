"""Which of a site's files the model's hosts get. Keys and passwords stay behind."""

import re

from slurmbed.base import secrets
from slurmbed.base.text import decode
from slurmbed.model.site import resources
from slurmbed.model.site.capture import ELSEWHERE
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.notes import Change, UnusableSite
from slurmbed.model.site.reader import DATABASE, PLUGSTACK
from slurmbed_configless import envelope

MAX_CARRIED_BYTES = 64 << 20
# Every host gets a copy, so what nothing names has a smaller allowance.
MAX_UNNAMED_BYTES, MAX_UNNAMED_FILES = 8 << 20, 500

_AS_THEY_ARE = ("runtime.lua", "scrun.lua", "burst_buffer.conf", "topology.yaml", resources.NAME)
_NOT_CARRIED = ("acct_gather.conf", "helpers.conf", "namespace.yaml")
# Where a captured file is not put back at its own path, as it could replace one of the model's.
_OF_THE_SYSTEM = re.compile(
    r"/(usr/)?(s?bin|lib\w*)/(?!(.*/)?lua/)|/(dev|proc|run|sys|var)/|/etc/(munge/|slurm/|[^/]+$)"
)


def carry(editor: Editor, name: str) -> bytes:
    folder = editor.site.folder
    content = editor.files[name] = folder.read(name)
    editor.modes[name] = folder.mode(name)
    if sum(map(len, editor.files.values())) > MAX_CARRIED_BYTES:
        message = f"the scripts and plugins come to more than {MAX_CARRIED_BYTES >> 20} MiB"
        raise UnusableSite.at(name, None, message)
    return content


def carry_the_rest(editor: Editor) -> None:
    """Carry all that no setting names: a script can put a file's name together as it runs."""
    site, folder = editor.site, editor.site.folder
    for name in filter(folder.has, _AS_THEY_ARE):
        carry(editor, name)
    for name in filter(folder.has, _NOT_CARRIED):
        _leave(editor, name, "it sets up hardware or outside services", "all of it")
    if folder.has(DATABASE):
        done = "cannot be read" if folder.is_private(DATABASE) else "is only read by slurmdbd"
        message = f"the file {done}: the model has its own"
        editor.changes.append(Change(DATABASE, None, message, "what it sets"))
    left = {*folder.names} - {*editor.files, *site.confs, *_NOT_CARRIED, PLUGSTACK, envelope.NAME}
    _carry_mentioned(editor, left)
    read = {pair.file for conf in site.confs for pair in site.heads(conf)}
    named = [*editor.files]
    _carry_unnamed(editor, left - {DATABASE, *read})
    everything = [*editor.files]
    # Scripts name their neighbours by the paths that the site's hosts have.
    for home in folder.homes:
        # A home such as /etc has files of the system's, which a stray one must not replace.
        carried = everything if "slurm" in home else named
        editor.files |= {f"{home}/{name}": editor.files[name] for name in carried}
        editor.modes |= {f"{home}/{name}": editor.modes[name] for name in carried}
    for name in everything:
        path = name.removeprefix(ELSEWHERE)
        if name.startswith(f"{ELSEWHERE}/") and not _OF_THE_SYSTEM.match(path):
            editor.files[path], editor.modes[path] = editor.files[name], editor.modes[name]


def _carry_mentioned(editor: Editor, left: set[str]) -> None:
    """Carry the files that scripts name, and take them out of `left`."""
    folder = editor.site.folder
    texts = [*editor.files.values()]
    texts += [pair.raw.encode(errors="replace") for pair in editor.site.heads(PLUGSTACK)]
    while texts:
        words = set(re.findall(r"[\w.+-]+", texts.pop().decode(errors="replace")))
        for name in sorted(name for name in left if words & _mentions(name)):
            left.remove(name)
            if _is_odd(name):
                _leave(editor, name, "its name has a space or is not text", "what needs it")
            elif folder.is_private(name) or secrets.holds_secret(name, folder.read(name)):
                _leave(editor, name, "it holds a key or a password", "what needs it")
            else:
                editor.mentioned.append(name)
                texts.append(carry(editor, name))


def _carry_unnamed(editor: Editor, names: set[str]) -> None:
    """Carry the smallest files that nothing names, but none that may hold a password."""
    folder = editor.site.folder
    sizes = {name: folder.file(name).stat().st_size for name in names}
    room, over = MAX_UNNAMED_BYTES, []
    for count, name in enumerate(sorted(names, key=lambda name: (sizes[name], name))):
        if sizes[name] > room or count >= MAX_UNNAMED_FILES:
            over.append(name)
        elif _is_odd(name) or folder.leads_outside(name):
            _leave(editor, name, "nothing names it", "")
        elif folder.is_private(name) or _may_hold_secret(name, folder.read(name)):
            _leave(editor, name, "nothing names it, and it may hold a key or a password", "")
        else:
            room -= sizes[name]
            editor.files[name], editor.modes[name] = folder.read(name), folder.mode(name)
    if over:
        more = f", as are {len(over) - 1} more" if over[1:] else ""
        message = f"the file is left out{more}: nothing names it, and the folder is large"
        editor.changes.append(Change(over[0], None, message, "what needs it"))


def _is_odd(name: str) -> bool:
    return " " in name or not name.isprintable()


def _may_hold_secret(name: str, content: bytes) -> bool:
    if secrets.holds_secret(name, content):
        return True
    if b"\0" in content:
        # An archive can hold anything.
        return not content.startswith(b"\x7fELF")
    return secrets.redact(text := decode(content)) != text


def _leave(editor: Editor, name: str, why: str, unrehearsed: str) -> None:
    editor.changes.append(Change(name, None, f"the file is left out: {why}", unrehearsed))


def _mentions(name: str) -> set[str]:
    """Return the words by which a script would name a file: its own, its module's, its folder's."""
    *folders, base = name.split("/")
    return {base, base.removesuffix(".lua"), base.removesuffix(".py"), *folders[-1:]}
