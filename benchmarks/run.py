"""Measure slurmbed beside its references, and print a table. Exits with 1 if a target is missed."""

import argparse
import sys
from functools import partial
from pathlib import Path

import agreement
import arrays
import boots
import failures
import first_use
import light
import live
import noise
import reading
import rehearsal
import replays
import several
import timelines
from slurmbed.model.build import BUILT_IN

BENCHMARKS = {
    "small": boots.small,
    "medium": boots.medium,
    "large": boots.large,
    "light": light.small,
    "thousand": light.thousand,
    "engines": several.two_engines,
    "cli": boots.command_line,
    "changes": live.changes,
    "commands": live.commands,
    "steps": live.steps,
    "dead": failures.dead_node,
    "timeline": timelines.page,
    "arrays": arrays.arrays,
    "memory": live.memory,
    "accounting": boots.accounting,
    "cgroups": boots.cgroups,
    "base": boots.from_a_base,
    "rehearsal": rehearsal.change,
    "stranding": rehearsal.stranding,
    "replay-job": replays.job,
    "replay-month": replays.month,
    "replay-week": replays.week,
    "agreement": agreement.true_runs,
    "noise": noise.coverage,
    "reading": reading.million,
    "suite": first_use.suite,
    "image": first_use.image,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of: {', '.join(BENCHMARKS)}")
    parser.add_argument("--slurm", default="24.11", choices=list(BUILT_IN))
    parser.add_argument("--rounds", type=int, default=5, help="quick measures take a multiple")
    parser.add_argument(
        "--captures", type=Path, help="keep or find the true runs of `agreement` here"
    )
    arguments = parser.parse_args()
    benchmarks = BENCHMARKS | {"agreement": partial(agreement.true_runs, kept=arguments.captures)}
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark named {min(unknown)}")

    boots.to_first_step(3, arguments.slurm)
    print("| Measure | Result | Reference | Compared | Target |\n|---|---|---|---|---|")
    missed = False
    for name in arguments.names or BENCHMARKS:
        for row in benchmarks[name](arguments.slurm, arguments.rounds):
            target = row.target + (", missed" if row.met is False else "")
            print(
                "|", " | ".join([row.measure, row.result, row.reference, row.outcome, target]), "|"
            )
            sys.stdout.flush()
            missed |= row.met is False
    return missed


if __name__ == "__main__":
    sys.exit(main())
