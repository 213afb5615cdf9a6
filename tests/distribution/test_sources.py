"""Each way in which a host comes by its files."""

import random

import pytest
from lua_versions import digests, ran, script, sha, write

from slurmbed import Cluster, PublishError, SpecError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed_configless.envelope import SIZE_LIMIT

SOURCES = {"submit": "sackd", "by-env": "env", "by-dns": "dns"}
SUBMIT = [{"name": name, "source": source} for name, source in SOURCES.items()]
OLD, NEW = sha(script(1)), sha(script(2))


def every_source(test):
    cluster = pytest.mark.slurm_cluster(nodes=2, submit=SUBMIT, runtime=script(1))
    return pytest.mark.needs("sackd")(cluster(test))


@every_source
def test_each_submit_host_has_its_own_way_and_no_other(slurm_cluster):
    c = slurm_cluster
    sources = {host: copy.source for host, copy in c.which().items()}
    assert sources == {"controller": "local", **SOURCES, "n1": "slurmd", "n2": "slurmd"}
    for host, source in SOURCES.items():
        assert ran(c, on=host) == dict.fromkeys([host, "n1", "n2"], OLD)
        assert c.run("ls -A /etc/slurm", on=host, check=True).stdout == ""
        assert (c.run("test -e /run/slurm/conf", on=host).returncode == 0) == (source == "sackd")
        assert (c.run("printenv SLURM_CONF_SERVER", on=host).returncode == 0) == (source == "env")
    # Docker 25.0.5 to 26.1.2 would not forward the question, so it goes straight to the server.
    assert c.host("by-dns").read("/etc/resolv.conf") == f"nameserver {c.host('dns').address}\n"
    assert f"query[SRV] _slurmctld._tcp from {c.host('by-dns').address}" in c.logs("dns")


@every_source
def test_the_name_server_answers_every_name_itself(slurm_cluster):
    ask = (
        "import ctypes; print(ctypes.CDLL(None).res_query("
        "b'elsewhere.invalid', 1, 1, ctypes.create_string_buffer(512), 512))"
    )
    assert slurm_cluster.run(["python3", "-c", ask], on="by-dns", check=True).stdout == "-1\n"
    log = slurm_cluster.logs("dns", "dnsmasq")
    assert "config elsewhere.invalid is NXDOMAIN" in log and "forwarded" not in log


@every_source
def test_an_edit_reaches_nobody_before_a_reconfigure_and_everybody_after(slurm_cluster, tmp_path):
    c = slurm_cluster
    c.stage(write(tmp_path, script(2)))
    assert digests(c) == {"controller": NEW, **dict.fromkeys([*SOURCES, *c.nodes], OLD)}
    assert set(ran(c, on="by-env").values()) == {OLD}

    c.run("scontrol reconfigure", on="controller", user="root", check=True)
    wait_for("the edit", lambda: set(digests(c).values()) == {NEW} or NotYet("an old copy"), 60)
    assert set(ran(c, on="by-dns").values()) == {NEW}


@every_source
def test_awkward_scripts_arrive_byte_for_byte(slurm_cluster, tmp_path):
    awkward = b"".join(
        [
            script(2).replace(b"\n", b"\r\n"),
            b"--[==[\ninclude /absent\nInclude absent.conf\n# comment\n#\n# end\n",
            b"\xff\xfe\xe9 \0 \\\n]==] -- no newline at the end",
        ]
    )
    largest = (script(2) + b"--[==[" + random.Random(5).randbytes(SIZE_LIMIT))[: SIZE_LIMIT - 4]
    for content in (awkward, b"#!/usr/bin/lua\n" + awkward, largest + b"]==]"):
        assert not slurm_cluster.publish(write(tmp_path, content)).stale
        assert set(digests(slurm_cluster).values()) == {sha(content)}
        assert set(ran(slurm_cluster, on="by-env").values()) == {sha(content)}

    # It arrives too, whatever Lua then makes of it.
    marked = b"\xef\xbb\xbf" + awkward
    assert not slurm_cluster.publish(write(tmp_path, marked)).stale
    assert set(digests(slurm_cluster).values()) == {sha(marked)}


@every_source
def test_a_local_slurm_conf_shadows_configless(slurm_cluster, tmp_path):
    c = slurm_cluster
    hosts = ["submit", "by-env"]
    c.host("controller").run("cp -r /etc/slurm copy", check=True)
    for host in hosts:
        c.run("cp ~user1/copy/* /etc/slurm", on=host, user="root", check=True)
    stale = c.publish(write(tmp_path, script(2))).stale
    assert stale == dict.fromkeys(hosts, "its own /etc/slurm/slurm.conf shadows configless mode")
    for host in hosts:
        assert c.which()[host].source == "local"
        assert ran(c, on=host) == {host: OLD, "n1": NEW, "n2": NEW}
        c.run("rm /etc/slurm/*", on=host, user="root", check=True)
    assert set(digests(c).values()) == {NEW}


@every_source
def test_a_submit_host_that_cannot_fetch_is_named(slurm_cluster, tmp_path):
    with slurm_cluster.host("by-env").cut_off(), slurm_cluster.host("dns").stop_daemon("dnsmasq"):
        stale = slurm_cluster.publish(write(tmp_path, script(2))).stale
    assert list(stale) == ["by-env", "by-dns"]
    assert stale["by-env"] == "it cannot reach the controller"
    assert "resolve_ctls_from_dns_srv" in stale["by-dns"]
    assert set(digests(slurm_cluster).values()) == {NEW}


@every_source
def test_only_caches_serve_while_the_controller_is_down(slurm_cluster):
    c = slurm_cluster
    with c.host("controller").stop_daemon():
        copies = c.which()
        with pytest.raises(PublishError, match="slurmctld is not running"):
            c.publish()
    assert [copies[host].digest for host in ("submit", "n1")] == [OLD, OLD]
    for host in ("by-env", "by-dns"):
        assert copies[host].digest is None
        assert "failed to fetch remote configs" in copies[host].problem
        assert ran(c, on=host)[host] == OLD


@pytest.mark.needs("sackd")
def test_the_backup_serves_and_publishes_once_it_has_taken_over(slurm, tmp_path):
    with Cluster(nodes=2, slurm=slurm, submit=SUBMIT, runtime=script(1), features=["ha"]) as c:
        c.publish(write(tmp_path, script(2)))
        c.run("scontrol takeover", on="backup", user="root", check=True)

        def serving():
            done = c.run("sinfo", on="submit")
            return NotYet(done.stderr) if done.returncode else None

        wait_for("the backup", serving, 120)
        copies = c.which()
        assert (copies["by-env"].digest, copies["by-dns"].digest) == (NEW, NEW), copies
        published = c.publish(write(tmp_path, script(3)))
        assert published.stale == {}
        assert ran(c) == dict.fromkeys(["submit", "n1", "n2"], published.digest)


def test_without_configless_each_host_has_its_own_copy(slurm, tmp_path):
    with Cluster(nodes=2, slurm=slurm, configless=False, runtime=script(1)) as c:
        assert "enable_configless" not in c.run("scontrol show config", check=True).stdout
        assert {(each.source, each.digest) for each in c.which().values()} == {("local", OLD)}

        c.stage(write(tmp_path, script(2)))
        c.run("scontrol reconfigure", user="root", check=True)
        assert ran(c) == dict.fromkeys(["submit", "n1", "n2"], OLD)
        assert c.publish().stale == {}
        c.add_node()
        assert ran(c, "srun -N3 true") == dict.fromkeys(["submit", "n1", "n2", "n3"], NEW)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"submit": {"source": "sack"}}, "did you mean 'sackd'"),
        ({"submit": ["login", "login"]}, "two hosts are named 'login'"),
        ({"submit": []}, "submit: "),
        ({"submit": {"source": "env"}, "configless": False}, "configless is off"),
        ({"submit": {"source": "sackd"}, "slurm": "22.05"}, "Slurm 22.05 .*has no sackd"),
        ({"submit": {"source": "dns"}, "slurm": "22.05"}, "cannot read an Include"),
    ],
)
def test_a_contradiction_is_refused(options, cause):
    with pytest.raises(SpecError, match=cause):
        Cluster(**options)
