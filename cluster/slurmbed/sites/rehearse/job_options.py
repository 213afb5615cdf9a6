"""Read the options that a user gives for every job, and find the folders that jobs need."""

import argparse
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

from slurmbed import lua
from slurmbed.model.plan.model import USER

_PATHS = ("--chdir -D", "--output -o", "--error -e")
_ONLY_BATCH = (
    *("--output -o", "--error -e", "--input -i", "--array -a", "--open-mode", "--batch"),
    *("--export", "--export-file"),
)
_ONLY_BATCH_FLAGS = ("--requeue", "--no-requeue", "--parsable", "--ignore-pbs", "--get-user-env")
# A policy names these for its own programs and files, and a job does not work there.
_OF_THE_SYSTEM = re.compile(
    r"/(s?bin|boot|dev|etc|home|lib(64)?|opt|proc|root|run|sys|usr|var/(lib|log|run|spool))(/|$)"
)
_OF_FOLDERS = re.compile(rb"work_dir|std_out|std_err|chdir|\b(output|error)[\"']\]")
_MOST_FOLDERS = 32


def without_batch(options: Sequence[str]) -> list[str]:
    """Leave out what salloc refuses, and what would take srun's output from its terminal."""
    return _parse(options, _ONLY_BATCH, _ONLY_BATCH_FLAGS)[1]


def folders_of_options(options: Sequence[str]) -> Iterator[str]:
    """Yield the folders in which a job with these options works or writes its output."""
    given = _parse(options, _PATHS)[0]
    for path in (given.chdir, *(posixpath.dirname(f or "") for f in (given.output, given.error))):
        path = posixpath.join(given.chdir or "", (path or "").replace("%u", USER))
        if path.startswith("/") and "%" not in path:
            yield posixpath.normpath(path)


def folders_of_script(script: str) -> Iterator[str]:
    """Yield those that a batch script's #SBATCH lines name."""
    words = " ".join(re.findall(r"(?m)^#SBATCH\s(.*)", script)).split()
    return folders_of_options([word.replace('"', "").replace("'", "") for word in words])


def folders_of_policy(sources: Sequence[bytes]) -> list[str]:
    """Return the folders in the strings of a policy that looks at where jobs work or write.

    Each comes with one in it that has the user's name.
    """
    if not any(map(_OF_FOLDERS.search, sources)):
        return []
    texts = (text for source in sources for text in lua.strings(source))
    # A pattern escapes a dash with %.
    paths = re.findall(r"(?<![\w/:.*)\]])(?:/\w[\w-]*)+", " ".join(texts).replace("%-", "-"))
    own = [*dict.fromkeys(path for path in paths if not _OF_THE_SYSTEM.match(path))]
    return [folder for path in own[:_MOST_FOLDERS] for folder in (path, f"{path}/{USER}")]


def _parse(
    options: Sequence[str], valued: Iterable[str], flags: Iterable[str] = ()
) -> tuple[argparse.Namespace, list[str]]:
    """Return the values of these options, and the other words. Faults are for Slurm to name."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for names in valued:
        parser.add_argument(*names.split(), nargs="?")
    for name in flags:
        parser.add_argument(name, nargs="?")
    return parser.parse_known_args(options)
