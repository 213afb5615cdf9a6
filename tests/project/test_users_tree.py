"""slurmbed changes nothing under a user's path but the target that was named."""

import os
import random
import stat
from pathlib import Path

import pytest

from slurmbed import Cluster, SpecError
from slurmbed.live import mounts
from slurmbed.model import loading

REFUSED = "would change your own files"
PLACES = [
    *("/home/user1/deep/my work", "/home/user2/.ssh", "/home/data", "/scratch/mine"),
    *("/etc/slurm/site", "/opt/site", "/tmp/a/b", "/var/tmp", "/usr/lib/site", "/run/secrets"),
]


def snapshot(root):
    """Return all that can be said of each file in a tree. A write of the same text shows too."""
    found = {}
    for path in (root, *root.rglob("*")):
        now = path.lstat()
        facts = [now.st_mode, now.st_uid, now.st_gid, now.st_ino]
        if stat.S_ISREG(now.st_mode):
            facts += [now.st_nlink, now.st_mtime_ns, path.read_bytes()]
        found[path] = (*facts, os.readlink(path) if path.is_symlink() else None)
    return found


def grow(folder, rng):
    """Make a folder of files and links, with modes and owners that no host would give them."""
    (folder / "sub").mkdir(parents=True)
    for name in ("file", "sub/file", ".profile"):
        (folder / name).write_text(f"# {rng.randbytes(rng.randrange(40)).hex()}\n")
    os.link(folder / "file", folder / "sub/hard")
    (folder / "soft").symlink_to("sub/file")
    for path in (folder, folder / "sub", folder / "file", folder / "sub/file"):
        path.chmod(rng.choice([0o700, 0o2750, 0o777] if path.is_dir() else [0o600, 0o664, 0o755]))
        if os.getuid() == 0:
            os.chown(path, 4321, rng.choice([100, 4321, 77]))
    return folder


class Session:
    """Random operations on a cluster. Each returns the files that it names, with their new text."""

    def __init__(self, cluster, mounted, rng):
        self.cluster, self.mounted, self.rng = cluster, mounted, rng
        self.user = "root" if os.getuid() == 0 else cluster.wrappers().name

    def pick(self, names=("file", "sub/file", "sub/hard", "soft", "new")):
        target, source = self.rng.choice(list(self.mounted.items()))
        name = self.rng.choice(names)
        return f"{target}/{name}", source / name

    def copy(self):
        (remote, source), (other, target) = self.pick(("file", "soft")), self.pick()
        text = source.read_bytes()
        if self.rng.random() < 0.5:
            self.cluster.get(remote, target, user=self.user)
        else:
            self.cluster.put(source, other, user=self.user)
        return {target: text}

    def copy_onto_itself(self):
        remote, local = self.pick(("sub", "file", "soft"))
        self.cluster.get(remote, local.parent, user=self.user)
        self.cluster.put(local, os.path.dirname(remote), user=self.user)

    def publish(self):
        with pytest.raises(SpecError, match=REFUSED):
            self.rng.choice([self.cluster.publish, self.cluster.stage])(
                files={self.spaceless(): "x"}
            )

    def publish_through_a_link(self):
        path, link = Path(self.pick()[0]), self.link()
        self.cluster.run(["ln", "-s", str(path.parent), link], on="n1", user="root", check=True)
        with pytest.raises(SpecError, match=REFUSED):
            self.cluster.publish(files={f"{link}/{path.name}": "x"})

    def withdraw_through_a_link(self):
        folder, link = self.pick(("sub",))[0], self.link("/home")
        self.cluster.stage(files={f"{link}/file": "x"})
        self.cluster.run(f"rm -r {link} && ln -s '{folder}' {link}", user="root", check=True)
        with pytest.raises(SpecError, match=REFUSED):
            self.cluster.publish(files={f"{link}/file": None})
        with pytest.raises(SpecError, match=REFUSED):
            self.cluster.add_node()
        self.cluster.reset()

    def reset(self):
        self.cluster.publish(files={"/opt/beside": "x"})
        self.cluster.run(["ln", "-s", self.pick(("sub",))[0], self.link()], user="root", check=True)
        self.cluster.reset()

    def reboot(self):
        self.cluster.host("n1").reboot()

    def spaceless(self):
        return next(path for path, _ in iter(self.pick, None) if " " not in path)

    def link(self, folder=None):
        folder = folder or self.rng.choice(["/opt", "/tmp", "/home", "/scratch", "/etc/slurm"])
        return f"{folder}/link{self.rng.randrange(10**9)}"


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))]
)
def test_only_named_targets_change(slurm, tmp_path, seed):
    rng = random.Random(seed)
    home = rng.choice(["/home/user1", "/home/user2", "/home/root"])
    targets = [home, *rng.sample([place for place in PLACES if not place.startswith(home)], 4)]
    mounted = {target: grow(tmp_path / str(n), rng) for n, target in enumerate(targets)}
    (mounted[outer := rng.choice(targets)] / "inner").mkdir()
    mounted[f"{outer}/inner"] = grow(tmp_path / "inner", rng)
    given = [{"source": source, "target": target} for target, source in mounted.items()]
    workdir = grow(tmp_path / "work", rng)
    mounted[str(workdir)] = workdir
    options = {"mounts": given, "workdir": workdir, "shared": ["/scratch"], "features": ["ssh"]}

    before = snapshot(tmp_path)
    with Cluster(1, slurm=slurm, **options) as cluster:
        assert snapshot(tmp_path) == before
        session = Session(cluster, mounted, rng)
        steps = [*[session.copy] * 12, *[session.copy_onto_itself, session.publish] * 3]
        steps += [*[session.publish_through_a_link] * 3, session.reset]
        steps += [session.withdraw_through_a_link, *([session.reboot] if seed else [])]
        for step in rng.sample(steps, len(steps)):
            named, after = step() or {}, snapshot(tmp_path)
            for target, text in named.items():
                assert target.read_bytes() == text
                before.setdefault(target, after[target])
                for path in (path for path in after if path.samefile(target)):
                    # Its time and its content, under each of its names.
                    if not path.is_symlink():
                        before[path] = (*before[path][:5], *after[path][5:])
            assert after == before, step.__name__
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("/data", {"files": {"/data/new/file": "x"}}, f"/data/new/file: that {REFUSED}"),
        ("/etc/slurm/site", {"files": {"site/prolog": "x"}}, REFUSED),
        ("/etc/slurm/gres.conf", {"files": {"gres.conf": "# x"}}, REFUSED),
        ("/etc/slurm/slurm.conf", {}, REFUSED),
        ("/etc/ssh", {"features": ["ssh"]}, REFUSED),
        ("/etc/sudoers.d", {"features": ["sudo"]}, REFUSED),
        ("/data", {"files": {"/opt/../data/file": "x"}}, "without `..`"),
        ("/etc/munge/munge.key", {}, "belongs to the host"),
        ("/etc/resolv.conf", {}, "which hosts need"),
        ("/var/run/munge", {}, "belongs to the host"),
        ("/var/spool/slurmd/n1", {}, "belongs to the host"),
    ],
)
def test_a_mount_where_hosts_write_is_refused(tmp_path, target, options, message):
    with pytest.raises(SpecError, match=message):
        Cluster(mounts=[{"source": tmp_path, "target": target}], **options)


@pytest.mark.parametrize(("target", "path"), [("/run", "/var/run"), ("/var/run", "/run")])
def test_a_file_that_the_images_link_leads_into_a_mount_is_refused(slurm, tmp_path, target, path):
    mount = {"source": tmp_path, "target": f"{target}/site"}
    with pytest.raises(SpecError, match=f"{REFUSED}, which the hosts mount at /run/site"):
        Cluster(1, slurm=slurm, mounts=[mount], files={f"{path}/site/file": "x"}).start()
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("inner", "missing"),
    [("absent/deep", "absent/deep"), ("near/new", "sub/new"), ("sub", None), ("far", None)],
)
def test_a_mount_within_another_needs_its_mount_point(tmp_path, inner, missing):
    (tmp_path / "sub").mkdir()
    (tmp_path / "near").symlink_to("/outer/sub")
    (tmp_path / "far").symlink_to("../elsewhere")
    given = [{"source": tmp_path, "target": target} for target in (f"/outer/{inner}", "/outer")]
    if missing:
        with pytest.raises(SpecError, match=f"would leave {tmp_path / missing} among your files"):
            Cluster(1, mounts=given).start()
    else:
        mounts.check_points(loading.load({"mounts": given}, None))
    assert sorted(os.listdir(tmp_path)) == ["far", "near", "sub"]
