"""How images are named and built."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from slurmbed import EngineError
from slurmbed.engine import discovery, images
from slurmbed_images import layers
from slurmbed_images.layers import Layer, own_files, tags


def test_a_change_to_our_python_renames_the_top_layer_alone():
    *below, top = chain = [*layers.built_in("24.11"), layers.top()]
    name = next(name for name in top.files if name.endswith("slurmbed_runtime/__init__.py"))
    changed = replace(top, files={**top.files, name: b"# changed"})
    before, after = tags(chain), tags([*below, changed])
    assert before[:-1] == after[:-1] and before[-1] != after[-1]


def test_another_version_or_mirror_renames_every_layer():
    variants = [layers.built_in(*each) for each in (["24.11"], ["26.05"], ["24.11", "file:///m"])]
    names = [name for chain in variants for name in tags(chain)]
    assert len(set(names)) == len(names)


def with_layer(*lines, **files):
    dockerfile = "\n".join(["ARG BASE", "FROM ${BASE}", *lines]).encode()
    return [layers.built_in("24.11")[0], Layer("project", {"Dockerfile": dockerfile, **files})]


def test_a_layer_wanted_by_several_is_built_once(capsys):
    engine, chain = discovery.connect(), with_layer(f"LABEL test={secrets.token_hex()}")
    with ThreadPoolExecutor() as pool:
        (name,) = set(pool.map(lambda _: images.ensure(engine, chain), range(3)))
    engine.api.remove_image(name)
    assert capsys.readouterr().err.count("building the project layer") == 1


def test_a_mirror_with_another_slurm_fails_the_build():
    check = own_files("base")["check-version"]
    chain = with_layer("COPY check /", "RUN SLURM=23.02 SUITE=sid /check", check=check)
    with pytest.raises(EngineError, match=r"Slurm 23\.02 was asked for.* has 24\.11"):
        images.ensure(discovery.connect(), chain)
