"""One node was installed apart from the others, and its `slurm` account got another uid."""


def test_slurmd_takes_the_controller_for_a_stranger(slurm_cluster):
    c = slurm_cluster
    with c.host("n2").change_uid("slurm", 998):
        # The client's error does not name the cause, and the other nodes work.
        assert "launch failed" in c.run("srun -w n2 hostname").stderr
        assert c.run("srun -w n1 hostname").stdout == "n1\n"

        # slurmd's log does, once the controller has sent it an order.
        log = "/var/lib/slurmbed/hosts/n2/slurmd.log"
        c.run(f"until grep -q 'Security violation' {log}; do sleep 0.1; done", user="root")
        assert c.run("id -u slurm", on="n2").stdout != c.run("id -u slurm", on="controller").stdout

    assert c.run("srun -w n2 hostname").stdout == "n2\n"
