"""dask-jobqueue on the submit host, where its workers can reach the scheduler. In this folder:

slurmbed run -- python /project/squares.py
"""

import socket

from dask.distributed import Client
from dask_jobqueue import SLURMCluster

if __name__ == "__main__":
    options = {"cores": 1, "memory": "1GB", "job_extra_directives": ["--exclusive"]}
    with SLURMCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        client.wait_for_workers(2)
        squares = client.map(lambda n: n * n, range(200))
        total = client.submit(sum, squares).result()
        hosts = sorted(client.run(socket.gethostname).values())
        print(f"the squares add up to {total}, says a worker on each of {' and '.join(hosts)}")
