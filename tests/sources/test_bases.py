"""Images of every kind: what slurmbed brings to them, and which it refuses."""

import hashlib
import json
import os
import re

import bases
import pytest

from slurmbed import Cluster, EngineError, SpecError, rehearse
from slurmbed.engine import discovery, images
from slurmbed.live import provision
from slurmbed.model.spec.model import Spec
from slurmbed_images import layers
from slurmbed_images.files import File, pack

WRAPPER = """
local function ok() return slurm.SUCCESS end
slurm_runtime_setup, slurm_runtime_cleanup, slurm_runtime_task_init = ok, ok, ok
function slurm_runtime_run()
  require("posix").exec("/bin/echo", {require("posix.sys.stat").stat("/etc/passwd").st_uid})
end
"""
# Packs Debian's installed Slurm as one rpm. Its libraries are the base's business.
RPM = r"""
RUN mkdir /rpms /payload && cd / && \
    dpkg -L $(dpkg-query -W -f '${source:Package} ${Package}\n' | sed -n 's/^slurm-wlm //p') | \
    grep -E '^/usr/(s?bin|include|lib/.*linux)' | tar -c --no-recursion -T - | \
    tar -x -C /payload && \
    for path in payload/usr/sbin/*-wlm; do mv $path ${path%-wlm}; done && \
    rpmbuild -bb --define '_rpmdir /rpms' --define '_build_name_fmt slurm.rpm' /slurm.spec && \
    rm -r /usr/lib/slurmbed
"""
SPEC = b"""%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w.ufdio
Name: slurm
Version: 24.11
Release: 1
Summary: Slurm
License: GPL
AutoReqProv: no
%description
%install
cp -a /payload/usr %{buildroot}/
%files
/usr/*/*
"""
RETIRED = "RUN sed -i /security/d /etc/apt/sources.list"
WITHOUT_SLURM = """
RUN dpkg --purge --force-all \\
    $(dpkg-query -W -f '${source:Package} ${Package}\\n' | sed -n 's/^slurm-wlm //p') && \\
    rm -r /usr/lib/slurmbed && mkdir -p /etc/dnf/vars && echo 9 >/etc/dnf/vars/releasever
"""


def out(c, command, **options):
    return c.run(command, check=True, **options).stdout


def test_a_stripped_base_gets_what_it_lacks_and_keeps_what_is_its_own():
    options = {"image": {"base": bases.stripped()}, "submit": {"source": "dns"}}
    with pytest.raises(SpecError, match="without sudo in the image, the feature sudo cannot"):
        Cluster(1, features="sudo", **options).start()
    with Cluster(1, features="cgroups,ssh", **options) as c:
        assert out(c, "ssh n1 srun -c1 nproc; crun spec && ls") == "1\nconfig.json\n"
        assert out(c, "srun printenv SITE") == 'a "b" $c\n'
        assert out(c, "srun printenv PATH").startswith("/opt/site/bin:")
        assert out(c, "srun id") == "uid=1001(user1) gid=1001(user1) groups=1001(user1)\n"
        assert out(c, "srun python3 -c 'import ssl, sqlite3; print(1)'") == "1\n"
        assert c.run("command -v apt-get gcc cc sshd").stdout == ""
        assert "slurmbed" in out(c, "scontrol show config | grep ClusterName")
        assert c.add_node().name == "n2" and out(c, "srun -w n2 printenv SITE") == 'a "b" $c\n'
        assert Cluster.attach(c.name).versions["n2"] == "24.11"


@pytest.mark.slow
def test_without_headers_all_works_but_the_bridge(tmp_path):
    base = bases.made(bases.with_slurm(), "RUN rm -r /usr/include/slurm /usr/lib/slurmbed")
    with pytest.raises(SpecError, match=r"runtime\.lua needs slurmbed's bridge.* headers"):
        Cluster(1, image={"base": base}, runtime=b"--").start()
    with Cluster(1, image={"base": base}) as c:
        assert "libslurmbed-core.so" not in out(c, "ldd /usr/bin/srun")
        assert c.sbatch("#!/bin/sh\nhostname", "--export=NONE").wait("COMPLETED").output == "n1\n"
        c.node("n1").drain()
        c.reset()
        assert int(out(c, "srun printenv SLURM_JOB_ID")) > 1
    conf = "ClusterName=a\nSlurmctldHost=h\nNodeName=c1\nPartitionName=p Nodes=c1 Default=YES\n"
    (tmp_path / "slurm.conf").write_text(conf)
    assert rehearse(tmp_path, image={"base": base}).ready


def emptied(*paths):
    """Return an image with nothing but these files."""
    lines = "FROM scratch\n" + "".join(f"COPY empty {path}\n" for path in paths)
    return bases.made(bases.with_slurm(), lines, empty=b"")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: emptied(f"/lib/ld-musl-{os.uname().machine}.so.1"), "has musl for its C library"),
        (lambda: bases.made(bases.debian("trixie"), "RUN rm /usr/bin/apt*"), "has no Slurm"),
    ],
    ids=["musl", "no Slurm"],
)
def test_an_unusable_image_is_refused_and_leaves_nothing(make, cause, capsys):
    base = make()
    with pytest.raises(EngineError, match=f"layer: the image {cause}"):
        Cluster(1, image={"base": base}).start()
    (begun,) = re.findall(r"slurmbed-adopted:\w+", capsys.readouterr().err)
    assert not images.exists(discovery.connect(), begun)


@pytest.mark.slow
def test_a_command_without_its_library_is_refused():
    base = bases.made(bases.with_slurm(), "RUN rm -r /usr/lib/*/libreadline.* /usr/lib/slurmbed")
    with pytest.raises(EngineError, match=r"scontrol\S* does not work .* lacks libreadline"):
        Cluster(1, image={"base": base}).start()


def test_an_image_for_another_architecture_is_refused():
    layer = bytes(1024)
    files = {"diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"], "type": "layers"}
    config = {"architecture": "s390x", "os": "linux", "rootfs": files}
    manifest = [{"Config": "c.json", "RepoTags": ["slurmbed-fixture:s390x"], "Layers": ["l.tar"]}]
    members = {"c.json": json.dumps(config), "manifest.json": json.dumps(manifest)}
    archive = pack({"l.tar": File(layer)} | {k: File(v.encode()) for k, v in members.items()})
    list(discovery.connect().api.load_image(archive))
    with pytest.raises(EngineError, match="is for linux/s390x"):
        Cluster(1, image={"base": "slurmbed-fixture:s390x"}).start()


def test_a_package_for_another_architecture_is_refused(tmp_path):
    control = "Package: slurmctld\nVersion: 1\nArchitecture: s390x\nMaintainer: a\nDescription: b\n"
    with Cluster(1) as c:
        out(c, "mkdir -p p/DEBIAN && cat >p/DEBIAN/control && dpkg-deb -b p a.deb", input=control)
        c.get("a.deb", tmp_path)
    with pytest.raises(EngineError, match=r"a\.deb is for s390x"):
        Cluster(1, image={"debs": tmp_path}).start()


@pytest.mark.parametrize("version", ["3.9", pytest.param("3.10", marks=pytest.mark.slow)])
def test_jobs_and_pytest_have_the_chosen_python(cli, tmp_path, version):
    (tmp_path / "slurmbed.toml").write_text(f'nodes = 1\nimage = {{ python = "{version}" }}')
    (tmp_path / "test_it.py").write_text(
        "import subprocess, sys\n"
        "def test_it():\n"
        f"    assert sys.version.startswith('{version}.')\n"
        f"    assert b' {version}.' in subprocess.check_output(['srun', 'python3', '-V'])\n"
    )
    done = cli("pytest", "-n2", cwd=tmp_path)
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stdout + done.stderr


@pytest.mark.slow
def test_a_base_without_slurm_gets_its_distributions():
    with Cluster(1, image={"base": bases.made(bases.debian("bookworm"), "")}) as c:
        assert (c.slurm, out(c, "srun hostname")) == ("22.05", "n1\n")


@pytest.mark.slow
def test_a_distribution_with_too_old_a_slurm_is_refused_by_name():
    with pytest.raises(EngineError, match=r"this is Slurm 20\.11.* 22\.05 or later"):
        Cluster(1, image={"base": bases.made(bases.debian("bullseye"), RETIRED)}).start()


@pytest.mark.slow
def test_the_kit_and_the_bridge_load_with_bullseyes_glibc():
    """conda-forge's Slurm is the only one to be had for it, and its daemons do not start."""
    *tools, conda = layers.python("3.9").beside["PYTHON"]
    wanted = json.dumps({"/opt/site": ["slurm 22.05.*"]}).encode()
    installed = [*tools, layers.Layer("conda", {**conda.files, "wanted.json": wanted})]
    copy = f"COPY --from={bases.made(installed, '')} /opt/site /opt/site"
    base = bases.made(bases.debian("bullseye"), copy)
    build = provision.look(discovery.connect(), Spec(slurm=base), base)
    assert (str(build.release), build.lacks.get("bridge")) == ("22.05", None)


@pytest.mark.slow
def test_rpms_are_installed_with_the_bases_dnf(tmp_path):
    tools = [*bases.with_slurm(), layers.packages(["dnf", "rpm"])]
    maker = bases.made(tools, "COPY slurm.spec /" + RPM, **{"slurm.spec": SPEC})
    with Cluster(1, image={"base": maker}) as c:
        c.get("/rpms/slurm.rpm", tmp_path)
    base = bases.made(tools, WITHOUT_SLURM)
    with Cluster(1, image={"base": base, "rpms": tmp_path}, runtime=WRAPPER.encode()) as c:
        assert out(c, "rpm -qf /usr/sbin/slurmctld", user="root").startswith("slurm-24.11-1")
        assert (c.slurm, out(c, "srun false")) == ("24.11", "0\n")
    with pytest.raises(EngineError, match="needs dnf or zypper"):
        Cluster(1, image={"base": bases.stripped(), "rpms": tmp_path}).start()
