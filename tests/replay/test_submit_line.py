"""A SubmitLine is read as the command read it, although it has lost its quotes."""

import pytest

from slurmbed.sites.workload.submit_line import read_submit_line


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("/usr/bin/sbatch -n4 -c 2 run.sh -N 9", {"ntasks": "4", "cpus-per-task": "2"}),
        ("sbatch --dep afterok:1 --arr=1-9%2 x", {"dependency": "afterok:1", "array": "1-9%2"}),
        ("sbatch --mem 1G --mem-per-c=2G --mem=3G", {"mem": "3G", "mem-per-cpu": "2G"}),
        ("sbatch -vHN2 --exclusive run.sh -n 4", {"hold": "", "nodes": "2", "exclusive": ""}),
        ("sbatch --exclusive=user --nice x", {"exclusive": "user", "nice": ""}),
        ("sbatch --tasks-per-node 4", {"ntasks-per-node": "4"}),
        ("sbatch -W -n 2 x", {"wait": "", "ntasks": "2"}),
        ("srun -W 5 -I -n 2 x", {"wait": "5", "immediate": "", "ntasks": "2"}),
        ("srun --wait 5 -n 2 x", {"wait": "5", "ntasks": "2"}),
        ("sbatch -n 1 --wrap=srun -n 8 x", {"ntasks": "1"}),
        ("sbatch -n 1 --wr srun -n 8 x", {"ntasks": "1"}),
        ("salloc -n 1 -- -n 8", {"ntasks": "1"}),
        ("sbatch --of-a-plugin run.sh -n 8", {"of-a-plugin": ""}),
        ("sbatch -J my -n 8 job -N 2 x", {"job-name": "my -n 8 job", "nodes": "2"}),
        ("sbatch --job-name=my run.sh -N 2", {"job-name": "my"}),
        ("sbatch -n", {"ntasks": ""}),
        ("scrontab -e", {}),
        ("", {}),
    ],
)
def test_options_end_at_the_script(line, options):
    assert read_submit_line(line, "my -n 8 job", " ").options() == options


@pytest.mark.parametrize("line", ["sbatch -n1 : -n2 run.sh : -n3", "srun -n1 a -n5 : -n2 b"])
def test_each_component_of_a_het_job_has_its_own_options(line):
    found = [read_submit_line(line).options(f"7+{offset}") for offset in range(3)]
    assert found == [{"ntasks": "1"}, {"ntasks": "2"}, {}]
