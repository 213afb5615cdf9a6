"""A PrEp plugin that reports each call, and misbehaves as a job's comment tells it to."""

import dataclasses
import json
import os
import time

from slurmbed_runtime.prep import PrEp, Refused


class Recorder(PrEp):
    def _called(self, point, job, task=None):
        report = {
            "plugin": self.name,
            "point": point,
            "host": os.uname().nodename,
            "uid": os.getuid(),
            "colour": self.parameter("colour"),
            "job": dataclasses.asdict(job),
            "task": task and [task.step, task.id, task.rank],
        }
        with open(f"/home/calls/{job.id}-{time.monotonic_ns()}-{os.getpid()}", "w") as file:
            print(json.dumps(report), file=file)
        if point == "task_prolog":
            task.env["SEEN_BY"] = f"{task.env.get('SEEN_BY', '')} {self.name}".strip()
        if job.comment == f"{self.name} {point} refuses":
            raise Refused("not today", 7)
        if job.comment == f"{self.name} {point} waits":
            with open("/home/calls/.waiting", "w") as file:
                file.write(str(os.getpid()))
            while not os.path.exists("/home/calls/.go"):
                time.sleep(0.05)

    def prolog_slurmctld(self, job):
        self._called("prolog_slurmctld", job)

    def prolog(self, job):
        self._called("prolog", job)

    def task_prolog(self, job, task):
        self._called("task_prolog", job, task)

    def task_epilog(self, job, task):
        self._called("task_epilog", job, task)

    def epilog(self, job):
        self._called("epilog", job)

    def epilog_slurmctld(self, job):
        self._called("epilog_slurmctld", job)
