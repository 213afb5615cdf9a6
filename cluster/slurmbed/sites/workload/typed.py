"""What a job's user typed to ask for resources, from its command line and the columns about it.

Only options that are listed here are ever passed on, with values of the form that sbatch takes.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from slurmbed.model.site import ranges
from slurmbed.sites.workload import values
from slurmbed.sites.workload.submit_line import read_submit_line

# What `typed_in` reads, besides a job's own JobID, JobName, Comment and NodeList.
COLUMNS = (
    *("SubmitLine", "Partition", "QOS", "QOSREQ", "WCKey"),
    *("Exclusive", "OverSubscribe", "SegmentSize"),
)
_COUNT = r"[1-9]\d{0,8}"
_SIZE = r"\d{1,9}[KMGTkmgt]?[Bb]?"
_TIME = r"\d{1,6}(-\d{1,6})?(:\d{1,6}){0,2}"
_NAMES = r"\w[\w.:,=/@+-]*"
_NODES = r"[\w\[][\w.,\[\]-]*"
_FEATURES = r"[\w.,:=&|*()\[\]+-]+"
_FORMS = {
    option: re.compile(form, re.ASCII)
    for options, form in {
        "ntasks ntasks-per-node cpus-per-task sockets-per-node mincpus segment": _COUNT,
        "mem mem-per-cpu mem-per-gpu tmp": _SIZE,
        "gres gpus gpus-per-node gpus-per-socket gpus-per-task tres-per-task": _NAMES,
        "licenses partition": _NAMES,
        "constraint prefer": _FEATURES,
        "nodelist exclude": _NODES,
        "time time-min": _TIME,
        "contiguous no-kill no-requeue oversubscribe requeue spread-job use-min-nodes": "",
        "nodes": f"{_COUNT}(-{_COUNT})?",
        "exclusive": "|user|mcs|topo",
        "gres-flags": "(dis|en)(able|force)-binding",
        # Only an operator may give a negative one.
        "nice": r"\d{0,9}",
        "switches": f"{_COUNT}(@{_TIME})?",
    }.items()
    for option in options.split()
}
_EXCLUSIVE = {"NODE": "", "USER": "user", "MCS": "mcs", "TOPO": "topo"}


class Typed(NamedTuple):
    """The `options` by their long names. If they are `whole`, no script had any more."""

    options: tuple[tuple[str, str], ...] = ()
    whole: bool = False


def typed_in(cells: Mapping[str, str]) -> Typed:
    """Return a row's options, without those that its columns contradict."""
    options: dict[str, str] = {}
    whole = False
    if text := cells.get("SubmitLine"):
        line = read_submit_line(text, cells.get("JobName", ""), cells.get("Comment", ""))
        whole = line.whole
        for name, value in line.options(cells.get("JobID", "")).items():
            if form := _FORMS.get(name):
                if form.fullmatch(value):
                    options[name] = value
                else:
                    whole = False
        # Slurm requeues only a job that has a script.
        if line.command in ("salloc", "srun"):
            options["no-requeue"] = ""
        _check_nodes(options, cells.get("NodeList", ""))
    # A job that could choose is recorded with the partition and the QOS that it got.
    if not _is_among(cells.get("Partition", ""), options.get("partition", "")):
        options.pop("partition", None)
    if _is_among(qos := cells.get("QOS", ""), listed := cells.get("QOSREQ", "")):
        options["qos"] = ",".join(dict.fromkeys([qos, *listed.split(",")]))
    if values.known(wckey := values.chosen_wckey(cells.get("WCKey", ""))):
        options["wckey"] = wckey
    if (exclusive := cells.get("Exclusive", "").upper()) in _EXCLUSIVE:
        options["exclusive"] = _EXCLUSIVE[exclusive]
    elif exclusive == "NO":
        options.pop("exclusive", None)
    if "exclusive" in options:
        options.pop("oversubscribe", None)
    elif cells.get("OverSubscribe", "").upper() == "YES":
        options["oversubscribe"] = ""
    if re.fullmatch(_COUNT, segment := cells.get("SegmentSize", "")):
        options["segment"] = segment
    return Typed(tuple(options.items()), whole)


def _is_among(name: str, names: str) -> bool:
    return "," in names and name in names.split(",")


def _check_nodes(options: dict[str, str], node_list: str) -> None:
    """Remove a list of nodes that the job did not keep to, as after `scontrol update`."""
    if not ({"nodelist", "exclude"} & options.keys()):
        return
    if node_list == "None assigned" or not values.known(node_list):
        return
    had = {*ranges.expand(node_list)}
    if had & {*ranges.expand(options.get("exclude", ""))}:
        del options["exclude"]
    # Of a list that is longer than the job, Slurm chooses some.
    named = {*ranges.expand(options.get("nodelist", ""))}
    if had and not (named <= had or had <= named):
        del options["nodelist"]
