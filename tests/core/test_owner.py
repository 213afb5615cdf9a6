"""Whether a cluster's owner is gone."""

import os
import subprocess
import sys

from slurmbed.engine import owner


def test_an_owner_is_gone_once_it_ends_even_before_it_is_waited_for():
    code = "from slurmbed.engine import owner; print(owner.identity(), flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as child:
        label = child.stdout.readline().rstrip("\n")
        assert owner.pid(label) == child.pid
        assert not owner.is_gone(label)
        child.kill()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert owner.is_gone(label)
    assert owner.is_gone(label)


def test_a_reused_pid_and_an_earlier_boot_are_gone_but_what_is_out_of_sight_is_not():
    machine, boot, namespace, pid, started = owner.identity().split(" ")
    assert owner.is_gone(f"{machine} {boot} {namespace} {pid} {int(started) - 1}")
    assert owner.is_gone(f"{machine} earlier {namespace} {pid} {started}")
    assert not owner.is_gone(f"{machine} {boot} pid:[1] {pid} 0")
    assert not owner.is_gone(f"elsewhere earlier {namespace} {pid} 0")
