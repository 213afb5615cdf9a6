import pytest

from slurmbed import Cluster, SpecError
from slurmbed.model.plan.features.notifier import subscriber_ports
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.options import make_spec


def planned(**options):
    hosts = make_plan(make_spec({"nodes": 2, **options})).hosts
    stack = hosts["controller"].files["/etc/slurm/plugstack.conf"].content.decode()
    ports = {name: subscriber_ports(host) for name, host in hosts.items()}
    words = stack.partition("slurm_notifier.so")[2].split()
    return words, {name: each for name, each in ports.items() if each}


def test_nothing_is_loaded_or_started_when_it_is_off():
    assert planned() == ([], {})


def test_the_feature_alone_has_one_subscriber():
    words = ["stream=slurm", "timeout=5", "client=sock:submit:411:munge"]
    assert planned(features=["notifier"]) == (words, {"submit": [411]})


def test_the_man_pages_words_and_its_defaults():
    words, ports = planned(notifier="Stream=s timeout=2 user_debug client= client=:n2:10000:none")
    assert words == [
        "stream=s",
        "timeout=2",
        "user_debug",
        "client=sock:localhost:411:munge",
        "client=sock:n2:10000:none",
    ]
    assert ports == {"n1": [411], "n2": [411, 10000]}


def test_an_external_client_gets_no_subscriber():
    options = {"client": [":n1", ":n2"], "external": "sock:n1:411"}
    assert planned(notifier=options)[1] == {"n2": [411]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *((f"client={name}:n1", f"transport '{name}'") for name in ("rdma", "ugni", "fabric")),
        ("client=sock:n1:411:ovis", "authentication 'ovis'"),
        ("client=sock:n1:70000", "'70000' in .* is not a port"),
        ("client=sock:n1:1:none:x", "is not XPRT:HOST:PORT:AUTH"),
        ("client=sock:n9", "unknown host 'n9'"),
        ("client=:localhost:5:none client=:n1:5:munge", "port 5 of n1"),
        ("timeout=0", "timeout"),
        ("timeout", "needs a value"),
        ("strem=x", "did you mean 'stream'"),
        ({"stream": "a b"}, "stream's name"),
        ({"external": ":n1"}, "is not a client"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(SpecError, match=message):
        Cluster(notifier=options)
