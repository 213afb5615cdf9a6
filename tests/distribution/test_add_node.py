import pytest
from lua_versions import ran, script, write

from slurmbed import Cluster, PublishError, SpecError


def test_a_node_joins_a_running_cluster(slurm, tmp_path, cli):
    partitions = [{"name": "all"}, {"name": "some", "nodes": "n1"}]
    with Cluster(nodes=1, slurm=slurm, partitions=partitions) as c:
        digest = c.publish(write(tmp_path, script(1))).digest
        job = c.sbatch("#!/bin/sh\nuntil [ -e go ]; do sleep 0.05; done").wait("RUNNING")
        for arguments, cause in [
            ({"name": "n1"}, "two hosts are named 'n1'"),
            ({"name": "x[1-2]"}, "not the name of one host"),
            ({"cpu": 2}, "did you mean 'cpus'"),
            ({"partitions": ["sum"]}, "unknown partition 'sum'"),
        ]:
            with pytest.raises(SpecError, match=cause):
                c.add_node(**arguments)
        with pytest.raises(PublishError, match=r"(?s)Colour.*earlier files are back"):
            c.add_node(conf={"Colour": "red"})
        assert c.nodes == ["n1"]

        assert c.add_node("big", cpus=32, gpus=1, partitions=["some"]).name == "big"
        assert c.run("sinfo -h -n big -o '%R %c %G %T'").stdout == (
            "all 32 gpu:1 idle\nsome 32 gpu:1 idle\n"
        )
        c.run("touch go", check=True)
        assert (job.wait().state, job.restarts) == ("COMPLETED", 0)
        assert ran(c, "srun -p some -N2 true") == dict.fromkeys(["submit", "n1", "big"], digest)

        assert cli("add-node", "--name", c.name).stdout == "n2\n"
        assert cli("exec", "--name", c.name, "n2", "hostname").stdout == "n2\n"
        with Cluster.attach(c.name) as other:
            assert other.nodes == ["n1", "big", "n2"]
            other.run("getent hosts big n2", on="n2", check=True)
            digest = other.publish(write(tmp_path, script(2))).digest
            assert ran(other, "srun -N3 true") == dict.fromkeys(["submit", *other.nodes], digest)

        c.reset()
        assert c.run("sinfo -h -p all -o %N").stdout == "n1\n"
