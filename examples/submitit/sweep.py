"""submitit on your own machine, with its jobs in the cluster. In this folder:

pip install submitit==1.5.4
slurmbed up
PATH=$(slurmbed wrappers):$PATH python sweep.py
"""

import primes
import submitit

# This machine's interpreter is not on the nodes, so name theirs.
executor = submitit.AutoExecutor("logs", cluster="slurm", slurm_python="python3")
executor.update_parameters(timeout_min=5, cpus_per_task=4)

starts = range(0, 100_000, 25_000)
jobs = executor.map_array(primes.count, starts, [start + 25_000 for start in starts])
counts, hosts = zip(*(job.result() for job in jobs), strict=True)
print(f"{sum(counts)} primes, counted by {len(jobs)} jobs on {', '.join(sorted(set(hosts)))}")

executor.update_parameters(nodes=2, tasks_per_node=1)
ranks = executor.submit(primes.count, 0, 10).results()
print("one job with a task on", " and ".join(host for _, host in ranks))
