"""Gather a bundle from a cluster, whose hosts need not be running."""

import contextlib
import gzip
import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import PurePosixPath
from typing import Any

from slurmbed.actions.publish import copies, state
from slurmbed.actions.trace import Trace, jobs, page, text
from slurmbed.base import parallel, writing
from slurmbed.base.errors import SpecError
from slurmbed.base.secrets import Censor
from slurmbed.base.text import encode
from slurmbed.base.waiting import NoAnswer
from slurmbed.live import logs
from slurmbed.live.deployment import Deployment
from slurmbed.model.build import is_image
from slurmbed.model.bundle import FORMAT, INDEX, SIZE_LIMIT, VERSION
from slurmbed.model.plan.model import Plan
from slurmbed.model.plan.runtime import SCRIPT
from slurmbed.model.plan.sources import builds_of
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.options import PathLike
from slurmbed_configless import envelope
from slurmbed_images.files import File, pack
from slurmbed_images.protocol import CONF_DIR

_CONTENTS = {"runtime", "plugins", "files"}
_FETCH_PATIENCE = 10


def write(deployment: Deployment, trace: Trace, path: PathLike) -> None:
    spec = _by_release(deployment.plan, state.current(deployment).live)
    config = _configuration(deployment)
    censor = censor_for(spec, config)

    index = {"format": FORMAT, "version": VERSION, **_versions(deployment)}
    index |= stored_spec(spec, censor)
    members = {INDEX: json.dumps(index, indent=1).encode()}
    if len(members[INDEX]) > SIZE_LIMIT * 0.99:
        raise SpecError(f"the cluster's files are too large for a bundle: {SIZE_LIMIT} bytes")
    for name, content in config.items():
        if not censor.is_key(name, content):
            members[f"config/{name}"] = censor.file(name, content)
    texts = {
        f"logs/{host}/{daemon}.log": log
        for (host, daemon), log in logs.collect(deployment.containers).items()
    }
    with contextlib.suppress(NoAnswer):
        slurm = deployment.slurm.at_controller()
        texts |= {f"{subject}.txt": slurm.text(subject) for subject in ("jobs", "nodes")}
    members |= {name: encode(censor.text(content)) for name, content in texts.items()}
    members |= _trace(deployment, trace, censor)
    archive = pack({f"{FORMAT}/{name}": File(content) for name, content in members.items()})
    writing.save(path, gzip.compress(archive, 6))


def censor_for(spec: Spec, config: Mapping[str, bytes]) -> Censor:
    plugins = {f"{name}.py": source for name, source in spec.plugins.items()}
    own = {**spec.files, **plugins, SCRIPT: spec.runtime or b""}
    return Censor(_settings(spec), [*own.items(), *config.items()])


def stored_spec(spec: Spec, censor: Censor) -> dict[str, Any]:
    """Return the index's `spec` and `withheld`."""
    withheld = [name for name, content in spec.files.items() if censor.is_key(name, content)]
    contents = {
        "runtime": spec.runtime and censor.file(SCRIPT, spec.runtime),
        "plugins": {name: censor.file(".py", source) for name, source in spec.plugins.items()},
        "files": {
            name: censor.file(name, content)
            for name, content in spec.files.items()
            if name not in withheld
        },
    }
    stored = spec.model_copy(update=contents).model_dump(mode="json", include=_CONTENTS)
    return {"withheld": withheld, "spec": censor.data(_settings(spec), names_too=False) | stored}


def _settings(spec: Spec) -> dict[str, Any]:
    # A later slurmbed may have other defaults.
    pinned = spec.model_dump(mode="json", include={"nodes"}) | {"slurm": spec.slurm or spec.source}
    return spec.model_dump(mode="json", exclude_defaults=True, exclude=_CONTENTS) | pinned


def _by_release(plan: Plan, spec: Spec) -> Spec:
    """Name releases in place of images, which a bundle may not make its reader pull and run."""
    builds = builds_of(spec, plan.found)[0]
    versions = {host: str(builds[source].release) for host, source in spec.versions.items()}
    image = spec.image.model_copy(update={"base": spec.source if is_image(spec.source) else None})
    slurm = str(builds[spec.source].release)
    return spec.model_copy(update={"slurm": slurm, "versions": versions, "image": image})


def _versions(deployment: Deployment) -> dict[str, Any]:
    from importlib.metadata import version  # Slow to import, and every command loads this module.

    scripts = copies.which(deployment, SCRIPT, _FETCH_PATIENCE)
    samples = {host.slurm: name for name, host in deployment.plan.hosts.items()}
    builds = {source: deployment.containers.build_of(name) for source, name in samples.items()}
    hosts: dict[str, dict[str, Any]] = {}
    for name, now in deployment.containers.states().items():
        build = builds[(host := deployment.plan.hosts[name]).slurm]
        hosts[name] = {"role": host.role, "state": now, "slurm": build.version, "build": str(build)}
        if name in scripts:
            hosts[name][SCRIPT] = asdict(scripts[name])
    versions = {"slurmbed": version("slurmbed"), "docker": deployment.containers.engine_version()}
    return {"versions": versions, "hosts": hosts}


def _configuration(deployment: Deployment) -> dict[str, bytes]:
    """Return what lies in each host's or carrier's own folder, as `HOST/NAME`."""

    def read(host: str) -> dict[str, bytes]:
        found = deployment.containers.get_files(host, CONF_DIR)
        files = {name.partition("/")[2]: content for name, content in found.items()}
        # Unpacked, it can be read, and its base64 hides no password.
        if packed := files.pop(envelope.NAME, None):
            try:
                inside = envelope.Envelope(packed.decode(errors="replace"))
                files |= {PurePosixPath(name).name: inside.read(name) for name in inside.digests}
            except envelope.EnvelopeError as error:
                files[f"{envelope.NAME}.error"] = encode(str(error))
        return {f"{host}/{name}": content for name, content in files.items()}

    hosts = [name for name in deployment.plan.machines if deployment.containers.can_read(name)]
    return {name: data for files in parallel.each(read, hosts) for name, data in files.items()}


def _trace(deployment: Deployment, trace: Trace, censor: Censor) -> dict[str, bytes]:
    events = [
        censor.data(event) | {key: event[key] for key in ("kind", "host")}
        for event in trace.events()
    ]
    rows = jobs.fetch(deployment)
    rows = rows and [replace(row, name=censor.text(row.name)) for row in rows]
    hosts = list(deployment.plan.hosts)
    views = {
        "trace.jsonl": "".join(f"{json.dumps(event)}\n" for event in events),
        "trace.txt": text.render(events, max(map(len, hosts))),
        "timeline.html": page.render(deployment.name, deployment.builds(), hosts, events, rows),
    }
    return {name: view.encode() for name, view in views.items()}
