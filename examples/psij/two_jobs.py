"""PSI/J on the submit host. In this folder:

slurmbed run -- python /project/two_jobs.py
"""

from pathlib import Path

from psij import Job, JobExecutor, JobSpec, ResourceSpecV1
from psij.executors.batch.slurm import SlurmExecutorConfig

# By default it asks after its jobs every 30 s.
config = SlurmExecutorConfig(initial_queue_polling_delay=1, queue_polling_interval=1)
executor = JobExecutor.get_instance("slurm", config=config)

output = Path.home() / "hosts.txt"
both_nodes = ResourceSpecV1(node_count=2, processes_per_node=1)
wide = Job(JobSpec("/bin/hostname", launcher="srun", resources=both_nodes, stdout_path=output))
failing = Job(JobSpec("/bin/sh", ["-c", "exit 3"]))
for job in (wide, failing):
    executor.submit(job)

print(f"one job is {wide.wait().state} on {' and '.join(sorted(output.read_text().split()))}")
print(f"the other is {failing.wait().state} with exit code {failing.wait().exit_code}")
