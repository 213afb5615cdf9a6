"""Where the first Debian comes from, and what a build or a pull needs of a registry."""

import secrets
from urllib.parse import parse_qs, unquote, urlsplit

import loopback
import pytest

from slurmbed import EngineError
from slurmbed.engine import discovery, images, root_image
from slurmbed.engine.client import Engine
from slurmbed_images import layers
from slurmbed_images.layers import Layer

SNAPSHOT = "http://snapshot.invalid/20260101"


class Stub:
    """An engine for ppc64le with a list of images, which reaches no registry."""

    def __init__(self):
        self.images, self.pulled, self.can_pull = {}, [], True

    def __call__(self, request):
        url = urlsplit(request.path)
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        if url.path.endswith("/images/create") and "fromImage" not in query:
            self.images[query["repo"]] = "ppc64le"
        elif url.path.endswith("/images/create"):
            self.pulled.append(f"{query['fromImage']}:{query['tag']}")
            return (200, {}) if self.can_pull else (500, {"message": "no route to the registry"})
        elif "/images/" in url.path:
            found = self.images.get(unquote(url.path).split("/images/")[1].removesuffix("/json"))
            return (200, {"Architecture": found}) if found else (404, {"message": "no such image"})
        return 200, {"Arch": "ppc64le"}


@pytest.fixture
def stub():
    with loopback.serve(stub := Stub()) as address:
        stub.engine = Engine(f"tcp://{address}")
        yield stub


@pytest.fixture
def mmdebstrap(tmp_path, monkeypatch):
    """One that notes its arguments in this file, and fails for the suite `broken`."""
    (program := tmp_path / "mmdebstrap").write_text(
        f'#!/bin/sh\necho "$*" | tee -a {tmp_path}/calls\n'
        'case "$*" in *broken*) echo "E: no such suite" >&2; exit 1; esac\n'
    )
    program.chmod(0o755)
    monkeypatch.setattr(root_image, "SEARCH_PATH", str(tmp_path))
    (tmp_path / "calls").touch()
    return tmp_path / "calls"


@pytest.fixture
def missing_helper(tmp_path, monkeypatch):
    config = '{"credsStore": "absent", "credHelpers": {"registry.invalid": "gone"}}'
    (tmp_path / "config.json").write_text(config)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))


def test_each_mirror_gets_its_own_root_for_the_engines_architecture(stub, mmdebstrap):
    stub.images["debian:forky-slim"] = "ppc64le"
    mirrors = [SNAPSHOT, f"{SNAPSHOT}2", SNAPSHOT, ""]
    one, two, again, plain = (root_image.obtain(stub.engine, "forky", each) for each in mirrors)
    assert (one == again, one != two, plain) == (True, True, "debian:forky-slim")
    calls = mmdebstrap.read_text().splitlines()
    assert [call.split()[-1] for call in calls] == mirrors[:2]
    assert all("--architectures=ppc64el " in call for call in calls)


def test_a_debian_for_another_architecture_is_passed_over(stub, mmdebstrap):
    stub.images["debian:forky-slim"] = "s390x"
    assert root_image.obtain(stub.engine, "forky", "") == root_image.own_name("forky", "")


def test_a_failed_mmdebstrap_falls_back_to_a_pull_which_needs_no_login(
    stub, mmdebstrap, missing_helper
):
    assert root_image.obtain(stub.engine, "broken", "") == "debian:broken-slim"
    assert stub.pulled == ["docker.io/library/debian:broken-slim"]
    stub.can_pull = False
    every_cause = "(?s)no route to the registry.*docker-credential-absent.*no such suite"
    with pytest.raises(EngineError, match=every_cause):
        root_image.obtain(stub.engine, "broken", "")


def layer(*lines, **args):
    dockerfile = "\n".join(["ARG BASE", "FROM ${BASE}", *lines]).encode()
    return Layer("project", {"Dockerfile": dockerfile}, args)


def test_a_build_needs_no_credential_helper(missing_helper):
    engine = Engine(discovery.connect().url)
    chain = [layers.built_in("24.11")[0], layer(f"LABEL test={secrets.token_hex()}")]
    name = images.ensure(engine, chain)
    assert images.exists(engine, name)
    engine.api.remove_image(name)


def test_a_root_without_certificates_reads_an_https_mirror(tmp_path, monkeypatch):
    engine, suite = discovery.connect(), f"t{secrets.token_hex(4)}"
    base = layers.built_in("24.11")[0]
    bare = images.ensure(engine, [base, layer(f"RUN rm -r /etc/ssl/certs # {suite}")])
    images.tag(engine, bare, official := f"debian:{suite}-slim")
    monkeypatch.setattr(root_image, "SEARCH_PATH", str(tmp_path))
    monkeypatch.setenv("SSL_CERT_FILE", str(loopback.certify(tmp_path) / "ca.pem"))
    asked, made = [], [official, bare]
    try:
        with loopback.serve(lambda each: (200, asked.append(each.path)), tmp_path) as address:
            fetch = f"RUN /usr/lib/apt/apt-helper download-file https://{address}/Release /tmp/got"
            first = layer(fetch, SUITE=suite, MIRROR=f"https://{address}")
            made.insert(0, images.ensure(engine, [first]))
            made.insert(1, layers.tags([root_image.trusting(engine.image(bare)["Id"])])[0])
    finally:
        for name in made:
            engine.api.remove_image(name)
    assert asked == ["/Release"]


def test_prune_takes_roots_and_knows_podmans_names():
    digest, removed = "0123456789abcdef", []
    ours = [f"slurmbed-root:{digest}", f"localhost/slurmbed-top:{digest}"]
    spared = [f"docker.io/library/slurmbed-base:{digest}", "debian:forky", "slurmbed:24.11"]
    spared.append(f"example.invalid/slurmbed-top:{digest}")

    def answer(request):
        if request.command == "DELETE":
            removed.append(unquote(urlsplit(request.path).path).split("/images/")[1])
        return 200, [{"Created": 0, "RepoTags": [name]} for name in [*ours, *spared]]

    with loopback.serve(answer) as address:
        images.prune(Engine(f"tcp://{address}"), [f"slurmbed-base:{digest}"])
    assert removed == ours
