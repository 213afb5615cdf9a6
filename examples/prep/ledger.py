"""Refuses a job that could cost too much, and writes down how each of the others ended."""

import json

from slurmbed_runtime.prep import Job, PrEp, Refused

LEDGER = "/tmp/ledger.jsonl"


class Ledger(PrEp):
    def prolog_slurmctld(self, job: Job) -> None:
        allowed = int(self.parameter("max_cpu_minutes") or 60)
        if job.time_limit is None or job.tres["cpu"] * job.time_limit > allowed:
            raise Refused(f"{job.name} could use more than {allowed} CPU minutes")

    def epilog_slurmctld(self, job: Job) -> None:
        entry = {"name": job.name, "user": job.user, "cpus": job.tres["cpu"], "exit": job.exit_code}
        with open(LEDGER, "a") as file:
            print(json.dumps(entry), file=file)
