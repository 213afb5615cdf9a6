"""Each release takes the options of recorded command lines, and schedules by them."""

import pytest
from by_hand import HEAD, START

import slurmbed

SITE = f"""{HEAD}
SelectTypeParameters=CR_Core_Memory
GresTypes=gpu
NodeName=a,b[1-2] CPUs=4 RealMemory=4000
NodeName=g CPUs=4 RealMemory=4000 Gres=gpu:a100:1 Features=fast
PartitionName=one Nodes=a
PartitionName=two Nodes=b[1-2]
PartitionName=gpu Nodes=g
"""
EVERYTHING = (
    "-N1 --ntasks-per-node 1 --mincpus=1 --mem=1g --tmp=0 -t 20 --time-min=5 --nice --contiguous "
    "--switches=1@1:00 --spread-job --use-min-nodes -k --requeue --exclusive=topo --segment=1 "
    "--gres-flags=disable-binding --gpus-per-task=a100:1 -C fast --prefer=fast -w g -x a"
)
# Jobs 2, 5 and 7 wait for the one before, which no column would tell.
LINES = [
    ("one", "--exclusive run.sh"),
    ("one", "--export=TOKEN=swordfish run.sh"),
    ("gpu", "run.sh"),
    ("gpu", "--gres gpu:a100 run.sh"),
    ("gpu", f"{EVERYTHING} run.sh"),
    ("two", "-w b1 --mem=0 run.sh"),
    ("two", "-x b2 --mem=1G run.sh"),
    ("one", "-p one,two run.sh"),
]
OTHERS = [pytest.param(each, marks=pytest.mark.slow) for each in ("22.05", "26.05")]


@pytest.mark.parametrize("release", ["tested", *OTHERS])
def test_jobs_wait_for_what_their_lines_ask_for(make_site, tmp_path, slurm, release):
    rows = [
        f"{at}|ann|{name}|{START + 60 * at}|00:10:00|00:20:00|cpu=1,mem=1G,node=1|sbatch {line}"
        for at, (name, line) in enumerate(LINES, 1)
    ]
    header = "JobID|User|Partition|Submit|Elapsed|Timelimit|ReqTRES|SubmitLine"
    (tmp_path / "jobs").write_text("\n".join([header, *rows]))
    report = slurmbed.replay(
        make_site(SITE),
        tmp_path / "jobs",
        slurm=slurm if release == "tested" else release,
        fail_if=["partition.gpu.wait.max > 1h", "partition.one.wait.max > 1h"],
    )
    assert {job.fate for job in report.jobs} == {"completed"}
    assert [job.id for job in report.jobs if job.wait > 300] == ["2", "5", "7"]
    # The script of job 3 may have asked for the GPU, which the site does not track.
    assert [(part.kind, *part.partitions) for part in report.unknown] == [("gres", "gpu")]
    assert ([gate.passed for gate in report.gates], report.status) == ([False, True], 3)
    assert "swordfish" not in report.to_json()
