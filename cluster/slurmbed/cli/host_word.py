"""A host's name before a command, as in `slurmbed ssh n1 --user root id`."""

import sys
from contextlib import closing

import typer

from slurmbed.api.handle import Handle
from slurmbed.base.errors import SlurmbedError


def attach(context: typer.Context, name: str | None) -> Handle:
    """Take up a cluster, once for the whole command line."""
    if (key := f"{__name__}.{name}") not in context.meta:
        context.meta[key] = context.find_root().with_resource(closing(Handle.attach(name, None)))
    handle: Handle = context.meta[key]
    return handle


def follow(context: typer.Context) -> None:
    """If the first word is a host, run the command line with `--on` before that word, and exit.

    A word is no host after `--`, or where `--on` has named one.
    """
    words = list(context.params["argv"] or ())
    # The parser keeps neither the `--` nor the options as they were written.
    before = sys.argv[2 : len(sys.argv) - len(words)]
    if not words or context.params["on"] or before[-1:] == ["--"]:
        return
    command, line = context.command, [*before, "--on", *words]
    trial = command.make_context(context.info_name, [*line], context.parent, resilient_parsing=True)
    if _is_host(context, words[0], trial.params.get("name")):
        command.invoke(command.make_context(context.info_name, line, context.parent))


def _is_host(context: typer.Context, word: str, late_name: str | None) -> bool:
    """A `--name` after the word is the cluster's if the word is a host, and else the program's."""
    if late_name and late_name != context.params["name"]:
        try:
            if _has_host(attach(context, late_name), word):
                return True
        except SlurmbedError as absent:
            try:
                attach(context, context.params["name"])
            except SlurmbedError:
                raise absent from None
    return _has_host(attach(context, context.params["name"]), word)


def _has_host(handle: Handle, word: str) -> bool:
    return word in (*handle.deployment.plan.hosts, "controller", "submit")
