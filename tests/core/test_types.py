"""The API's types say what the spec and the functions accept."""

import inspect
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, TypedDict, get_args, get_origin, get_type_hints, is_typeddict

import pytest
from pydantic import BaseModel

import slurmbed
from slurmbed import Cluster, Host, check, feed, rehearse
from slurmbed.actions.publish import add_node, edits
from slurmbed.api import options
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.nodes import NodeGroup
from slurmbed.model.spec.project import Image, Mount
from slurmbed.model.spec.site import SiteOptions

ROOT = Path(__file__).parents[2]
# slurmbed works these out itself.
DERIVED = {Image: {"stamp"}, Mount: {"owner"}, NodeGroup: {"gap"}, Spec: {"private", "state"}}
NOT_IN_THE_SPEC = {"file", "name", "keep", "engine", "engines", "shared_on", "site"}


def keys(annotation):
    """Return the dotted keys of all tables within a type. A required one ends in `!`."""
    if is_typeddict(annotation):
        fields, required = get_type_hints(annotation), annotation.__required_keys__
    elif not get_origin(annotation) and inspect.isclass(annotation):
        if not issubclass(annotation, BaseModel):
            return set()
        given = annotation.model_fields.keys() - DERIVED.get(annotation, set())
        fields = {name: annotation.model_fields[name].annotation for name in given}
        required = {name for name in given if annotation.model_fields[name].is_required()}
        if annotation is Mount:
            required.remove("target")  # It is the source's path unless given.
    else:
        return set().union(*map(keys, get_args(annotation)))
    inner = {f"{name}.{key}" for name, each in fields.items() for key in keys(each)}
    return inner | {name + "!" * (name in required) for name in fields}


def keywords(function):
    """Return the type of each argument that a function takes by name."""
    hints = get_type_hints(function)
    del hints["return"]
    if rest := inspect.getfullargspec(function).varkw:
        hints |= get_type_hints(*get_args(hints.pop(rest)))
    return hints


ClusterOptions = TypedDict("ClusterOptions", keywords(Cluster.__init__), total=False)


def test_the_options_have_the_keys_of_the_spec_at_every_depth():
    typed = {key for key in keys(ClusterOptions) if key.split(".")[0] not in NOT_IN_THE_SPEC}
    assert {"nodes.gpu_type", "users.name!", "image.apt"} <= typed
    # A file's `path` is read before the spec sees it.
    assert typed - {"files.path!"} == keys(Spec)
    assert keys(keywords(Cluster.__init__)["site"]) == keys(SiteOptions)


def test_each_function_has_the_keywords_of_what_it_hands_them_to():
    everything = keywords(Cluster.__init__)
    assert get_type_hints(options.RehearsalKeywords).items() <= everything.items()
    assert everything.keys() - keywords(rehearse).keys() == {"name", "keep", "engines", "shared_on"}
    assert keywords(Cluster.run) == keywords(Host.run) | {"on": str}
    assert keywords(Cluster.follow) == keywords(Cluster.trace)
    assert keywords(Cluster.stage).keys() == {"path", *edits.OPTIONS}
    assert keywords(Cluster.add_node).keys() == {"name", "partitions", *add_node.SHAPE}


@pytest.mark.parametrize("module", [slurmbed, check, feed], ids=lambda module: module.__name__)
def test_no_public_function_takes_untyped_keywords(module):
    public = [getattr(module, name) for name in module.__all__]
    methods = [
        method
        for owner in filter(inspect.isclass, public)
        for name, method in inspect.getmembers(owner)
        if not re.match(r"_(?!_init__)", name)
    ]
    functions = [f for f in public + methods if inspect.isfunction(f) or inspect.ismethod(f)]
    signatures = {function: inspect.getfullargspec(function) for function in functions}
    assert signatures
    assert not [
        function.__qualname__
        for function, each in signatures.items()
        if each.varkw and each.annotations.get(each.varkw, Any) in (Any, object)
    ]


def test_mypy_accepts_right_calls_and_refuses_wrong_ones():
    calls = Path(__file__).with_name("typed") / "calls.py"
    command = [sys.executable, "-m", "mypy", "--strict", calls]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
