"""Which Slurm each of a spec's sources stands for."""

from collections.abc import Mapping
from pathlib import Path

from slurmbed.base.errors import SpecError
from slurmbed.model.build import BUILT_IN, DEFAULT, Build, built_in, is_image
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.options import read_file
from slurmbed.model.spec.project import package_files


def must_look(spec: Spec, source: str) -> bool:
    """Say whether only the source's image can tell which Slurm it has."""
    return is_image(source) or (source == spec.source and bool(spec.image.debs))


def builds_of(spec: Spec, found: Mapping[str, Build]) -> tuple[dict[str, Build], tuple[str, ...]]:
    """Return the build of each source, and the sources for which that is a guess."""
    builds, unseen = {}, []
    for source in dict.fromkeys((spec.source, *spec.versions.values())):
        if source in found:
            builds[source] = found[source]
        elif must_look(spec, source):
            builds[source] = BUILT_IN.get(source) or Build(DEFAULT, source, {"runtime_lua": ""})
            unseen.append(source)
        else:
            builds[source] = built_in(source)
    main = builds[spec.source]
    for name in (spec.slurm, spec.source if spec.source in spec.versions.values() else None):
        if name and not is_image(name) and not unseen and name != str(main.release):
            raise SpecError(f"slurm is {name}, but what was given holds Slurm {main}")
    return builds, tuple(unseen)


def asked_release(spec: Spec, source: str) -> str:
    """Return the release that `slurm` names beside a base image, or "" if it names none."""
    return spec.slurm if spec.slurm and source == spec.source and not is_image(spec.slurm) else ""


def own_packages(spec: Spec, source: str) -> dict[str, bytes]:
    """Return the packages of Slurm that the user gave for a source, by their files' names."""
    kind, folder = ("rpms", spec.image.rpms) if spec.image.rpms else ("debs", spec.image.debs)
    if folder is None or source != spec.source:
        return {}
    return {path.name: read_file(path, "package") for path in package_files(Path(folder), kind)}
