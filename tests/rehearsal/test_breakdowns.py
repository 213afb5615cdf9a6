"""Whose fault it is when a lone controller cannot go on: the site's, or slurmbed's own."""

import contextlib
from dataclasses import asdict
from types import SimpleNamespace

import pytest

from slurmbed.model.site.reader import read_site
from slurmbed.model.spec.options import make_spec
from slurmbed.sites.controller import overrides
from slurmbed.sites.controller.agent import places, sender, system
from slurmbed.sites.controller.agent.processes import run
from slurmbed.sites.controller.container import StepFailed, lone_controller
from slurmbed.sites.rehearse.outcome.verdict import kind_of
from slurmbed.sites.rehearse.requests import send
from slurmbed.sites.rehearse.requests.requests import JobRequest, read_answer

CONF = """ClusterName=c
SlurmctldHost=head
NodeName=n1
PartitionName=small Nodes=n1 Default=YES
PartitionName=all Nodes=n1
"""
# A signal that dumps a core ends a process only once one of its threads has run.
END = (
    'pid=$(cat $1); kill -$0 $pid; until grep -q "^State:.Z" /proc/$pid/status; do sleep 0.01; done'
)


def test_a_job_moves_every_time_and_a_dead_controller_is_the_sites_only_if_it_crashed(
    make_site, slurm
):
    move = asdict(JobRequest("ann", ("sbatch",), ("Partition=all",)))
    with lone_controller(make_spec({"slurm": slurm}), None) as lone:
        lone.write(overrides.files(overrides.for_requests(read_site(make_site(CONF)))))
        lone.call(system.add_users, {"ann": []})
        for signal, of_site in (("KILL", False), ("SEGV", True)):
            lone.call(sender.start)
            answers, _ = lone.call(sender.send, [move] * 10)
            assert [read_answer(raw).fate.job["Partition"] for raw in answers] == ["all"] * 10
            lone.call(run, "timeout", "120", "sh", "-c", END, signal, f"{places.STATE}/pid")
            with pytest.raises(StepFailed, match=f"slurmctld ended by SIG{signal}") as caught:
                lone.call(sender.send, [move])
            assert caught.value.of_site == of_site


class Side:
    starts, policies, spec = True, (), None
    run_options = SimpleNamespace(engine=None, site=SimpleNamespace(path="folder"))


@pytest.mark.parametrize(
    ("failures", "kinds"),
    [
        ([("new", False)], []),
        ([("old", True)], []),
        ([("new", False)] * 2, ["failure"]),
        ([("old", False)] * 2, ["failure"]),
        ([("new", True)] * 2, ["error"]),
        ([("old", True)] * 2, ["untried"]),
    ],
)
def test_only_a_failure_that_repeats_counts(monkeypatch, failures, kinds):
    waiting = [*failures]

    def sender_of(targets, *_):
        def fail():
            if waiting:
                name, of_site = waiting.pop(0)
                raise StepFailed(targets[name == "new"].lone, "why", of_site=of_site)

        return SimpleNamespace(run=fail)

    monkeypatch.setattr(send, "lone_controller", lambda *_: contextlib.nullcontext(object()))
    monkeypatch.setattr(
        send, "Target", lambda side, lone: SimpleNamespace(side=side, lone=lone, answers={})
    )
    monkeypatch.setattr(send, "Exchange", sender_of)
    monkeypatch.setattr(send.changes, "of_files", lambda *_, main: [])
    monkeypatch.setattr(send.changes, "digest", lambda *_: "")
    result = send.send_requests(Side(), Side(), None)
    assert [kind_of(finding) for finding in result.findings] == kinds
    assert not waiting
