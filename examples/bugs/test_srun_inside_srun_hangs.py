"""In a shell from `srun --pty`, every srun hangs."""

# The shell's echo of this line does not match its output.
HELLO = "sh -c 'echo hello from $(hostname)'"


def test_the_shell_holds_the_cpus_unless_the_step_overlaps(slurm_cluster):
    with slurm_cluster.terminal("srun -w n1 --pty bash") as shell:
        shell.expect("user1@n1")

        shell.send(f"timeout 2 srun {HELLO}; echo status $?")
        shell.expect("status 124")
        assert "hello from n1" not in shell.output

        # The shell is itself a step, and holds all that the job has.
        shell.send(f"srun --immediate {HELLO}")
        shell.expect("Requested nodes are busy")

        shell.send(f"srun --overlap {HELLO}")
        shell.expect("hello from n1")


def test_the_interactive_step_holds_nothing(slurm_cluster):
    # With LaunchParameters=use_interactive_step, salloc too gives a shell on the node.
    with slurm_cluster.terminal("salloc -w n1") as shell:
        shell.expect("user1@n1")
        shell.send(f"srun {HELLO}")
        shell.expect("hello from n1")
