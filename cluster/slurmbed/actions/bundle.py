"""Gather a bundle from a cluster, whose hosts need not be running."""

import contextlib
import gzip
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import PurePosixPath
from typing import Any

from slurmbed.actions import censoring
from slurmbed.actions.publish import copies
from slurmbed.actions.trace import Trace, saving, text
from slurmbed.actions.trace.filters import Filter
from slurmbed.base import parallel, private, progress, writing
from slurmbed.base.errors import SpecError
from slurmbed.base.private import Private
from slurmbed.base.secrets import MASK, Censor
from slurmbed.base.text import decode, encode, plain
from slurmbed.base.waiting import NoAnswer
from slurmbed.live import logs
from slurmbed.live.deployment import Deployment
from slurmbed.model.build import is_image
from slurmbed.model.bundle import FORMAT, INDEX, SIZE_LIMIT, VERSION, is_made_anew, masked_parts
from slurmbed.model.plan.model import Plan
from slurmbed.model.plan.runtime import SCRIPT
from slurmbed.model.plan.sources import builds_of
from slurmbed.model.spec import privacy
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.options import PathLike
from slurmbed_configless import envelope
from slurmbed_images.files import File, pack
from slurmbed_images.protocol import CONF_DIR

_FETCH_PATIENCE = 10


def write(deployment: Deployment, trace: Trace, path: PathLike) -> None:
    specs = censoring.specs(deployment)
    spec, config = _by_release(deployment.plan, specs[0]), _configuration(deployment, specs)
    censor = privacy.censor_for(*specs, more=_unplanned(deployment.plan, config))
    closed = {
        f"config/{name}": private.digest(content)
        for name, content in config.items()
        if _is_withheld(censor, name, content)
    }

    index = {"format": FORMAT, "version": VERSION, **_versions(deployment)}
    index |= (stored := stored_spec(spec, censor))
    index["digests"] = stored["digests"] | closed
    members = {INDEX: json.dumps(index, indent=1).encode()}
    if len(members[INDEX]) > SIZE_LIMIT * 0.99:
        raise SpecError(f"the cluster's files are too large for a bundle: {SIZE_LIMIT} bytes")
    for name, content in config.items():
        if f"config/{name}" not in closed:
            # slurm.conf may have settings from a site's private file.
            shown = (
                encode(censor.text(decode(content))) if name.endswith("/slurm.conf") else content
            )
            members[f"config/{name}"] = censor.file(name, shown)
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
    _say_withheld(path, stored, closed)


def stored_spec(spec: Spec, censor: Censor) -> dict[str, Any]:
    """Return the index's `spec`, and the names and `digests` of what is `withheld` from it."""
    files = privacy.contents(spec)
    withheld = {name: data for name, data in files.items() if _is_withheld(censor, name, data)}
    kept = {name: censor.file(name, data) for name, data in files.items() if name not in withheld}
    contents = {
        "runtime": spec.runtime and kept.get(SCRIPT),
        "plugins": {name: kept[f"{name}.py"] for name in spec.plugins if f"{name}.py" in kept},
        "files": {name: kept[name] for name in spec.files if name in kept},
    }
    stored = spec.model_copy(update=contents).model_dump(mode="json", include=privacy.CONTENTS)
    withheld |= {f"conf.{key}": lines for key, lines in privacy.private_settings(spec).items()}
    if spec.state and spec.state.private:
        withheld["state"] = spec.state.model_dump_json().encode()
    # A later slurmbed may have other defaults.
    pinned = spec.model_dump(mode="json", include={"nodes"}) | {"slurm": spec.slurm or spec.source}
    return {
        "withheld": list(withheld),
        "digests": {name: private.digest(content) for name, content in withheld.items()},
        "spec": censor.data(privacy.public_settings(spec) | pinned, names_too=False) | stored,
    }


def _is_withheld(censor: Censor, name: str, content: bytes) -> bool:
    return isinstance(content, Private) or censor.is_key(name, content)


def _unplanned(plan: Plan, config: Mapping[str, bytes]) -> list[tuple[str, bytes]]:
    """Return the hosts' files that were made or changed by hand."""
    planned = {file.content for host in plan.machines.values() for file in host.files.values()}
    return [
        (name.partition("/")[2], content)
        for name, content in config.items()
        # This one would make the site's private settings pass for public.
        if content not in planned and not name.endswith("/slurm.conf")
    ]


def _say_withheld(path: PathLike, stored: Mapping[str, Any], closed: Mapping[str, str]) -> None:
    lines, digests = [], stored["digests"]
    for name, digest in digests.items():
        fate = "makes a new one" if is_made_anew(name) else "will lack it"
        lines.append(f"{name} (sha256:{digest[:12]}): a boot from the bundle {fate}")
    # Most are the hosts' copies of those above.
    others = {name.split("/", 2)[2]: digest for name, digest in closed.items()}
    for name, digest in others.items():
        if not {name, f"{CONF_DIR}/{name}"} & digests.keys():
            lines.append(f"{CONF_DIR}/{name} (sha256:{digest[:12]}): it is no part of the spec")
    if lines:
        listed = "".join(f"\n  {plain(line)}" for line in lines)
        progress.say(f"{path} leaves out keys, and files that others cannot read:{listed}")
    if masked := plain(", ".join(masked_parts(stored["spec"]))):
        progress.say(f"{path} has {MASK} for secrets, as will a boot from it, in: {masked}")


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
    builds = {source: deployment.build_of(name) for source, name in samples.items()}
    hosts: dict[str, dict[str, Any]] = {}
    for name, now in deployment.containers.states().items():
        build = builds[(host := deployment.plan.hosts[name]).slurm]
        hosts[name] = {"role": host.role, "state": now, "slurm": build.version, "build": str(build)}
        if name in scripts:
            hosts[name][SCRIPT] = asdict(scripts[name])
    versions = {
        "slurmbed": version("slurmbed"),
        "docker": deployment.containers.fleet.first.version(),
    }
    return {"versions": versions, "hosts": hosts}


def _configuration(deployment: Deployment, specs: Sequence[Spec]) -> dict[str, bytes]:
    """Return what lies in each host's or carrier's own folder, as `HOST/NAME`.

    A file is `Private` if it is so there, or was where it came from.
    """
    paths = {path for spec in specs for path in privacy.private_paths(spec)}
    digests = {digest for spec in specs for digest in spec.private}

    def marked(name: str, content: bytes) -> bytes:
        came_so = f"{CONF_DIR}/{name}" in paths or private.digest(content) in digests
        return Private(content) if came_so else content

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
        return {f"{host}/{name}": marked(name, content) for name, content in files.items()}

    hosts = [name for name in deployment.plan.machines if deployment.containers.can_read(name)]
    return {name: data for files in parallel.each(read, hosts) for name, data in files.items()}


def _trace(deployment: Deployment, trace: Trace, censor: Censor) -> dict[str, bytes]:
    events = saving.censored(trace.events(), censor)
    hosts = list(deployment.plan.hosts)
    views = {
        "trace.jsonl": "".join(f"{json.dumps(event)}\n" for event in events),
        "trace.txt": text.render(events, max(map(len, hosts))),
        "timeline.html": saving.render(deployment, events, Filter(), censor),
    }
    return {name: view.encode() for name, view in views.items()}
