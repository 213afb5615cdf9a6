"""What the logs, and the errors that quote them, say of a daemon that does not come up."""

import pytest

from slurmbed import WaitError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.live import logs
from slurmbed_images.protocol import NEW_START

pytestmark = pytest.mark.slurm_cluster(nodes=1, fresh=True)


def test_each_line_is_there_once_and_in_its_place():
    log = "[2026-01-01T00:00:01] up\n[2026-01-01T00:00:02] [1.0] a step\n[2026-01-01T00:00:03] up\n"
    printed = f"{NEW_START}\nslurmd: up\n{NEW_START}\nslurmd: early\nslurmd: up\nSegmentation fault"
    assert [line.rpartition("] ")[2] for line in logs.merge(log, printed).splitlines()] == [
        "up",
        "slurmd: early",
        "a step",
        "up",
        "Segmentation fault",
    ]


def test_a_failed_start_is_quoted_alone_and_a_failed_fetch_is_logged(slurm_cluster):
    controller, node = slurm_cluster.host("controller"), slurm_cluster.host("n1")
    assert controller.logs("slurmctld").count("Running as primary controller") == 1
    controller.run("echo NodeName=n1 >>/etc/slurm/slurm.conf", user="root", check=True)
    for action in (lambda: controller.restart_daemon("slurmctld"), controller.reboot):
        with pytest.raises(WaitError, match="slurmctld on controller exited") as caught:
            action()
        _, *quoted = str(caught.value).splitlines()
        assert "fatal: Duplicated NodeHostName n1" in quoted[-1]
        assert str(quoted).count("fatal") == 1 and "state" not in str(quoted)
    node.reboot()

    def logged():
        text = node.logs("slurmd")
        return None if "failed to fetch remote configs" in text else NotYet(text)

    wait_for("the failed fetch", logged, 120)
