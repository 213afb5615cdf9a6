"""Read by mypy, never run. Under --strict, an ignore that hides no error is an error itself."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from slurmbed import Cluster, rehearse
from slurmbed.api.options import NodeGroupOptions, RehearsalKeywords


def right(c: Cluster, anything: dict[str, Any], table: Mapping[str, Any], word: str) -> None:
    Cluster(2, slurm=26.05, features="ha,mpi", runtime=Path("r.lua"), plugins="p.py", version=1)
    Cluster({"count": 2}, conf={"A": 1, "B": ["x", 2]}, versions={"n1": "24.11", "n2": 24.11})
    Cluster([{"names": "g[1-2]", "gpus": 2, "features": {"a"}, "conf": {"Weight": 1}}])
    Cluster(partitions=[{"name": "p", "nodes": ["n1", "n2"], "default": True}], image=None)
    Cluster(files={"a": "text", "b": b"", "c": Path("c"), "d": {"path": "d"}})
    Cluster(users="a,b", groups=("g",), submit="login", notifier="stream=s", mounts=Path())
    Cluster(users=["a", {"name": "b", "uid": 7, "groups": "g"}], submit={"source": word})
    Cluster(submit=["a", {"name": "b", "source": "dns"}], notifier={"client": "sock:a:1:none"})
    Cluster(accounting={"before": ["add qos q", ["add", "qos", 1]], "enroll": None}, notifier={})
    Cluster(image={"apt": "a,b", "pip": ["c"], "copy": {"/x": Path()}, "debs": Path()})
    Cluster(mounts=["a", {"source": Path(), "target": "/b", "readonly": True}], workdir=".")
    Cluster(site="etc", accounting={}), Cluster(site={"path": Path(), "include": "n1", "qos": None})

    groups = [{"count": 2, "prefix": "g"}]
    image = {"apt": ["a"], "copy": "."}
    conf = {"A": 1, "B": "x"}
    Cluster(groups, image=image, conf=conf, partitions=[table], site=anything)
    Cluster([{"prefix": prefix, "count": 2} for prefix in "ab"], image=dict(apt=["a"]))  # noqa: C408
    Cluster(**anything)
    group: NodeGroupOptions = {"cpus": 2}
    options: RehearsalKeywords = {"nodes": [{**group, "count": 2}]}
    Cluster(site="etc", keep=True, **options)

    c.run("x", on="n1", user="root", timeout=None, env={"A": "b"}, stdout=sys.stdout.buffer)
    c.stage("a.lua", files={"a": None}, conf={"A": None}, plugins=["p.py"])
    c.add_node("big", cpus=64, gpu_type="a100", partitions="gpu")
    job = c.sbatch("")
    c.trace(job=job), c.calls(job=[job, 7, "7.0"]), c.follow(job=job.steps[0], kind=["call"])
    c.save_timeline("t.html", job=7, host="n1", hook=None)
    rehearse("etc", slurm="26.05", image={"debs": "debs"}, features=["mpi"], conf=conf)


def wrong(c: Cluster) -> None:
    Cluster(nodse=2)  # type: ignore[call-arg]
    Cluster(configless="no")  # type: ignore[arg-type]
    Cluster(image=["a"])  # type: ignore[arg-type]
    group: NodeGroupOptions = {"cuont": 2}  # type: ignore[typeddict-unknown-key]
    group = {"cpus": "many"}  # type: ignore[typeddict-item]
    options: RehearsalKeywords = {"nodse": [group]}  # type: ignore[typeddict-unknown-key]
    Cluster(2, **options)  # type: ignore[misc]
    c.run("x", usr="root")  # type: ignore[call-arg]
    c.run("x", timeout="1")  # type: ignore[arg-type]
    c.stage(file={})  # type: ignore[call-arg]
    c.add_node(count=2)  # type: ignore[call-arg]
    c.trace(job=1.5)  # type: ignore[arg-type]
    c.follow(jobs=1)  # type: ignore[call-arg]
    c.save_timeline("t.html", hosts="n1")  # type: ignore[call-arg]
    rehearse("etc", imgae={})  # type: ignore[call-arg]
