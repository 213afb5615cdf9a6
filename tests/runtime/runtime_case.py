"""One test's view of a shared cluster: its own scripts, jobs and calls."""

import re
import textwrap
from pathlib import Path

from slurmbed.base.waiting import NotYet, wait_for

FILES = Path(__file__).parent / "files"
EXAMPLES = Path(__file__).parents[2] / "examples" / "runtimes"
FOLDER = "/home/case"
CONFIG, QUEUE = "scontrol show config", "squeue -h -o '%i %T %r'"
ROOT, USER1, USER2 = 0, 1001, 1002


class Case:
    def __init__(self, cluster):
        self.cluster = cluster
        fresh = f"rm -rf {FOLDER} && mkdir -m 777 {FOLDER} && {CONFIG}"
        self.first_job = _next_job(cluster.run(fresh, user="root", check=True).stdout)
        self._seen = len(cluster.trace())

    def lua(self, source):
        self.write("case.lua", source)

    def python(self, source):
        self.write("case.py", source)

    def write(self, name, text):
        command = f"cat >{name} && chmod +x {name}"
        self.run(command, input=textwrap.dedent(text).lstrip("\n"), check=True)

    def run(self, command, **options):
        return self.cluster.run(command, **{"cwd": FOLDER, "timeout": 120, **options})

    def output(self, command, **options):
        """What a command that must succeed prints, and then what its batch job wrote to `out`."""
        printed = self.run(command, check=True, **options).stdout
        if "sbatch" in command:
            self.settle()
            printed = self.run("cat out", check=True).stdout
        return printed.strip()

    def interact(self, command, line):
        """Type one line into the shell that a command starts. Returns the status and the screen."""
        with self.cluster.terminal(f"cd {FOLDER} && {command}") as terminal:
            terminal.expect(re.compile(r"user1@\w+:"), timeout=120)
            terminal.send(f"{line}; exit")
            return terminal.wait(120), terminal.output

    def ids(self, text):
        """Put in this test's job numbers: `{0}` is the first."""
        return text.format(*range(self.first_job, self.first_job + 9))

    def job(self, field, position=0):
        """One of `squeue --Format`'s fields, of one of this test's jobs."""
        number = self.first_job + position
        lines = self.output(f"squeue -h -t all -O JobID:/,{field}:0").splitlines()
        return dict(line.split("/", 1) for line in lines)[str(number)].strip()

    def submitted(self):
        return _next_job(self.output(CONFIG)) - self.first_job

    def until(self, command, expected):
        def probe():
            seen = self.run(command, check=True).stdout.strip()
            return None if seen == expected else NotYet(seen)

        wait_for(f"`{command}` to print {expected!r}", probe, 120)

    def settle(self):
        """Wait until no job is left."""
        self.until(QUEUE, "")

    def events(self, kind):
        return [event for event in self.cluster.trace()[self._seen :] if event["kind"] == kind]

    def calls(self, **wanted):
        return [call for call in self.events("call") if wanted.items() <= call.items()]

    def hooks(self, **wanted):
        return [call["hook"] for call in self.calls(**wanted)]

    def logged(self, prefix):
        lines = (event["message"] for event in self.events("log"))
        return [line.removeprefix(prefix) for line in lines if line.startswith(prefix)]

    def end(self):
        if self.output(QUEUE):
            self.run("scancel --me", check=True)
            self.settle()


def _next_job(config):
    return int(re.search(r"NEXT_JOB_ID\s+= (\d+)", config)[1])
