import json
from pathlib import Path

from slurmbed import Cluster

EXAMPLE = Path(__file__).parents[2] / "examples" / "prep" / "slurmbed.toml"


def test_the_example_stack(slurm):
    with Cluster(file=EXAMPLE, slurm=slurm) as cluster:
        script = "#!/bin/sh\nsrun sh -c 'stat -c \"%n %U %a\" $TMPDIR'\nexit 4"
        job = cluster.sbatch(script, "-N2", "-t10", "-Jcheap").wait()
        assert job.output.splitlines() == [f"/var/tmp/scratch/{job.id} user1 700"] * 2
        for node in cluster.nodes:
            assert cluster.run("ls /var/tmp/scratch", on=node, check=True).stdout == ""
        ledger = cluster.host("controller").read("/tmp/ledger.jsonl")
        assert json.loads(ledger) == {"name": "cheap", "user": "user1", "cpus": 2, "exit": 4}

        assert cluster.run("srun -N2 -t16 -Jdear true").returncode != 0
        errors = [call.error for call in cluster.calls() if call.error]
        assert errors == ["dear could use more than 30 CPU minutes"]
