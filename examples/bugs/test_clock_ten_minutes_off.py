"""slurmd says that it cannot fetch its configuration, although the controller is up."""

SLURMD_OUTPUT = "/var/lib/slurmbed/hosts/n2/slurmd.out"


def test_a_wrong_clock_looks_like_a_failed_fetch(slurm_cluster):
    c = slurm_cluster
    n2 = c.host("n2")
    skew = n2.skew_clock(600)
    n2.restart_daemon("slurmd")

    # With no configuration, slurmd has no log file yet, and what it prints does not name a clock.
    with n2.terminal(f"tail -n +1 -f {SLURMD_OUTPUT}") as output:
        output.expect("failed to fetch remote configs")
        assert "clock" not in output.output

    # The cause is in the controller's log: munge refuses a credential from the future.
    log = c.logs("controller", "slurmctld")
    assert "Munge decode failed: Rewound credential" in log
    assert "Check for out of sync clocks" in log

    skew.undo()
    assert c.run("srun -w n2 hostname").stdout == "n2\n"
