"""MPI, a site's own Slurm packages, and the examples that run tools from the package index.

Each needs an image of its own, which takes minutes to build. So the default suite has them all in
one cluster, and the slow tests boot each as a user would.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

from slurmbed import Cluster, EngineError, rehearse

EXAMPLES = Path(__file__).parents[2] / "examples"
TOOLS = ("submitit", "dask-jobqueue", "snakemake")
PROGRAM = r"""
#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) {
    int rank, size, sum, length;
    char host[MPI_MAX_PROCESSOR_NAME];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_processor_name(host, &length);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d/%d %s %d\n", rank, size, host, sum);
    return MPI_Finalize();
}
"""
# Packs installed files up again, with one message of slurmctld changed.
REPACK = r"""
name=$1; shift
mkdir -p $name/DEBIAN debs
dpkg -L "$@" | while read -r path; do
    if [[ -f $path || -L $path ]]; then cp -a --parents "$path" $name; fi
    if [[ -d $path && ! -L $path ]]; then mkdir -p "$name$path"; fi
done
if [[ $name == slurmctld ]]; then
    for script in postinst prerm; do cp /var/lib/dpkg/info/$name.$script $name/DEBIAN/$script; done
else
    rm -rf $name/var
    # Debian's own scripts give these programs their usual names.
    for path in $name/usr/sbin/*-wlm; do mv $path ${path%-wlm}; done
fi
sed -i 's/Running as primary controller/Running as PATCHED controller/' $name/usr/sbin/slurmctld*
echo "Package: $name" >$name/DEBIAN/control
dpkg-query -W -f 'Version: ${Version}\nArchitecture: ${Architecture}\n' slurmctld \
    >>$name/DEBIAN/control
printf 'Maintainer: site\nDescription: patched\n' >>$name/DEBIAN/control
# With fixed dates the package is the same in every run, and its image is built once.
SOURCE_DATE_EPOCH=1 dpkg-deb -Znone --build $name debs
"""
ALL = "$(dpkg-query -W -f '${source:Package} ${Package}\\n' | sed -n 's/^slurm-wlm //p')"


def repack(slurm, folder, arguments):
    with Cluster(nodes=1, slurm=slurm) as cluster:
        cluster.run(f"bash -e -s {arguments}", input=REPACK, user="root", check=True, timeout=300)
        cluster.get("debs", folder, user="root")
    return folder / "debs"


def requirements(tool):
    return tomllib.loads((EXAMPLES / tool / "slurmbed.toml").read_text())["image"]["pip"]


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """A copy of submitit's example, which writes to its own folder."""
    return shutil.copytree(EXAMPLES / "submitit", tmp_path_factory.mktemp("submitit") / "work")


@pytest.fixture(scope="module")
def everything(slurm, work, tmp_path_factory):
    scripts = [EXAMPLES / "dask-jobqueue/squares.py", EXAMPLES / "snakemake/Snakefile"]
    return {
        "slurm": slurm,
        "features": ["mpi", "accounting", "ssh"],
        "workdir": work,
        "image": {
            "debs": repack(slurm, tmp_path_factory.mktemp("site"), "slurmctld slurmctld"),
            "pip": [line for tool in TOOLS for line in requirements(tool)],
            "copy": {f"/project/{script.name}": script for script in scripts},
        },
    }


@pytest.fixture(scope="module")
def with_everything(everything):
    with Cluster(nodes=2, **everything) as cluster:
        yield cluster


@pytest.fixture
def shared(with_everything):
    yield with_everything
    with_everything.reset()


@pytest.fixture(params=["shared", pytest.param("alone", marks=pytest.mark.slow)])
def cluster_for(request, slurm):
    """Return a cluster that has at least what these options of `Cluster` ask for."""
    with contextlib.ExitStack() as stack:

        def obtain(**options):
            if request.param == "shared":
                return request.getfixturevalue("shared")
            return stack.enter_context(Cluster(slurm=slurm, **options))

        yield obtain


def assert_patched_and_bridged(cluster):
    # A reset empties the log, and slurmctld writes this line when it starts.
    cluster.host("controller").restart_daemon("slurmctld")
    assert "Running as PATCHED controller" in cluster.logs("controller")
    assert cluster.run("srun -w n1 hostname").stdout == "n1\n"
    assert "lua" in cluster.run("srun --runtime=list 2>&1").stdout


def test_a_sites_package_replaces_debians(shared):
    assert_patched_and_bridged(shared)


@pytest.mark.slow
def test_a_sites_package_of_another_name_replaces_all_of_debians(slurm, tmp_path):
    debs = repack(slurm, tmp_path, f"site-slurm {ALL}")
    with Cluster(nodes=1, slurm=slurm, image={"debs": debs}) as cluster:
        assert_patched_and_bridged(cluster)


@pytest.mark.slow
def test_an_upgrade_to_a_sites_packages_is_rehearsed(tmp_path):
    debs = repack("24.11", tmp_path, "slurmctld slurmctld")
    site = EXAMPLES / "site/etc-slurm"
    report = rehearse(site, upgrade="24.11:24.11", image={"debs": debs}, max_nodes=3)
    assert report.ready, str(report)
    assert "own packages" in report.build and "own packages" not in report.upgraded_from
    assert report.build[-13:] != report.upgraded_from[-13:]


@pytest.mark.slow
def test_an_incomplete_set_is_refused(slurm, tmp_path):
    debs = repack(slurm, tmp_path, "site-slurm slurmctld")
    with pytest.raises(EngineError, match=r"does not work in this image.* libslurmfull"):
        Cluster(nodes=1, slurm=slurm, image={"debs": debs}).start()


def test_ranks_on_two_nodes_add_up(build, cluster_for):
    cluster = cluster_for(nodes=2, features=["mpi", "ssh"])
    cluster.host("submit").write("sum.c", PROGRAM)
    cluster.run("mpicc -o sum sum.c", check=True)
    expected = ["0/4 n1 6", "1/4 n1 6", "2/4 n2 6", "3/4 n2 6"]
    kind = "pmix" if build.has("pmix") else "pmi2"
    shape = "-Q -N2 --ntasks-per-node=2"
    for start in (f"srun {shape}", f"srun --mpi={kind} {shape}", f"salloc {shape} mpirun"):
        done = cluster.run(f"{start} ./sum", timeout=180)
        assert (sorted(done.stdout.splitlines()), done.stderr) == (expected, ""), start
    # Outside an allocation it logs in to the nodes, and may warn of a race with its own ssh.
    done = cluster.run("mpirun -host n1:2,n2:2 -n 4 ./sum", check=True, timeout=180)
    assert sorted(done.stdout.splitlines()) == expected


def test_ranks_on_light_nodes_and_a_full_one_add_up(everything):
    with Cluster([{"count": 2}, {"light": False}], light=True, **everything) as cluster:
        cluster.host("submit").write("sum.c", PROGRAM)
        done = cluster.run(
            "mpicc -o sum sum.c && srun -Q -N3 --ntasks-per-node=2 ./sum", timeout=180
        )
        expected = [f"{rank}/6 n{rank // 2 + 1} 15" for rank in range(6)]
        assert (sorted(done.stdout.splitlines()), done.stderr) == (expected, "")


def test_submitit_through_the_wrappers(cluster_for, work, tmp_path):
    cluster = cluster_for(file=work / "slurmbed.toml")
    # submitit would take an earlier cluster's results for those of jobs with the same numbers.
    shutil.rmtree(work / "logs", ignore_errors=True)
    venv.create(tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    subprocess.run([*pip, "install", "-q", *requirements("submitit")], check=True)
    env = {**os.environ, "PATH": f"{cluster.wrappers()}:{os.environ['PATH']}"}
    printed = subprocess.check_output([python, "sweep.py"], cwd=work, env=env, timeout=600)
    assert printed.decode().splitlines() == [
        "9592 primes, counted by 4 jobs on n1, n2",
        "one job with a task on n1 and n2",
    ]
    assert [len(job.wait("COMPLETED").tasks) for job in cluster.jobs()] == [4, 0]


def test_dask_jobqueue(cluster_for):
    cluster = cluster_for(file=EXAMPLES / "dask-jobqueue/slurmbed.toml")
    done = cluster.run("python /project/squares.py", check=True, timeout=600)
    assert done.stdout == "the squares add up to 2646700, says a worker on each of n1 and n2\n"
    assert [job.wait().name for job in cluster.jobs()] == ["dask-worker"] * 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tool", "script", "printed"),
    [
        ("parsl", "cubes.py", ["the cubes add up to 36100, says a job on n[1-2]"]),
        (
            "psij",
            "two_jobs.py",
            ["one job is COMPLETED on n1 and n2", "the other is FAILED with exit code 3"],
        ),
    ],
)
def test_parsl_and_psij(slurm, tool, script, printed):
    with Cluster(file=EXAMPLES / tool / "slurmbed.toml", slurm=slurm) as cluster:
        done = cluster.run(f"python /project/{script}", check=True, timeout=600)
        assert done.stdout.splitlines() == printed
        assert cluster.jobs()[0].wait().nodes == ["n1", "n2"]


def test_snakemake(cluster_for):
    cluster = cluster_for(file=EXAMPLES / "snakemake/slurmbed.toml")
    command = "snakemake --snakefile /project/Snakefile --executor slurm --jobs 3"
    # By default the executor waits 40 s each time before it asks after its jobs.
    eager = "--slurm-init-seconds-before-status-checks 1 --seconds-between-status-checks 1"
    cluster.run(f"{command} {eager}", check=True, timeout=900)
    assert cluster.host("submit").read("total.txt") == f"{sum(range(300))}\n"
    assert [job.wait().state for job in cluster.jobs()] == ["COMPLETED"] * 4


@pytest.mark.slow
def test_ranks_add_up_under_cgroups_with_a_private_tmp(slurm):
    conf = {"JobContainerType": "job_container/tmpfs"}
    with Cluster(nodes=2, slurm=slurm, features=["mpi", "cgroups"], conf=conf) as cluster:
        cluster.host("submit").write("sum.c", PROGRAM)
        line = "mpicc -o sum sum.c && srun -Q -N2 --ntasks-per-node=2 ./sum"
        done = cluster.run(line, check=True, timeout=180)
        assert sorted(done.stdout.splitlines()) == ["0/4 n1 6", "1/4 n1 6", "2/4 n2 6", "3/4 n2 6"]
