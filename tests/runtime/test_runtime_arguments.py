"""A runtime's own options, in the real commands."""

import pytest

SHOW = "sh -c 'env | grep -E \"^SLURM_(COLOR|COATS|GLOSS)\" | sort'"
PAINT = "--runtime=paint"

# A command, what the callbacks are given in its last pass, and what the job sees.
VALUES = {
    "option": (
        f"srun {PAINT} --color=red {SHOW}",
        ["early red cli None", "reset 0", "on_arg red cli 0"],
        "SLURM_COLOR=red",
    ),
    "before --runtime": (f"srun --color=red {PAINT} {SHOW}", None, "SLURM_COLOR=red"),
    "types": (f"srun {PAINT} --coats=02 --gloss {SHOW}", None, "SLURM_COATS=2 SLURM_GLOSS=true"),
    "a value needs =": (
        f"srun {PAINT} --color {SHOW}",
        ["early None cli None", "reset 0", "on_arg None cli 0"],
        "SLURM_COLOR=",
    ),
    "variable, then option": (
        f"SRUN_COLOR=blue srun {PAINT} --color=red {SHOW}",
        ["early blue env None", "early red cli None", "reset 0", "on_arg blue env 0",
         "on_arg red cli 0"],
        "SLURM_COLOR=red",
    ),
    "another command's variable": (f"SBATCH_COLOR=blue srun {PAINT} {SHOW}", ["reset 0"], ""),
    "another runtime's variable": (
        f"SRUN_COLOR=blue SRUN_RUNTIME=paint srun --runtime=lua {SHOW}",
        ["reset 0"],
        "",
    ),
    "refused on the early pass": (f"srun {PAINT} --color=beige {SHOW}", None, "SLURM_COLOR=beige"),
    "SALLOC_COLOR": (f"SALLOC_COLOR=blue salloc {PAINT} {SHOW}", None, "SLURM_COLOR=blue"),
    "SBATCH_COLOR over #SBATCH": (
        "SBATCH_COLOR=blue sbatch job.sh",
        None,
        "SLURM_COATS=1 SLURM_COLOR=blue",
    ),
    "the command line over #SBATCH": (
        "sbatch --coats=3 --color=red --export=NONE job.sh",
        None,
        "SLURM_COATS=3 SLURM_COLOR=red",
    ),
    "reset for each component": (
        f"srun {PAINT} --color=red true : {PAINT} --coats=2 {SHOW}",
        ["early red cli None", "reset 0", "on_arg red cli 0", "reset 1"],
        "SLURM_COATS=2",
    ),
    "_HET_GROUP_n in and out": (
        f"SBATCH_COLOR=red SBATCH_COLOR_HET_GROUP_1=blue sbatch {PAINT} -o out : {PAINT} het.sh",
        None,
        "SLURM_COLOR_HET_GROUP_0=red SLURM_COLOR_HET_GROUP_1=blue",
    ),
}  # fmt: skip


@pytest.mark.parametrize(("command", "callbacks", "seen"), VALUES.values(), ids=VALUES)
def test_values(case, command, callbacks, seen):
    case.write("job.sh", f"#!/bin/sh\n#SBATCH -o out --coats=1 --color=tan {PAINT}\n{SHOW}\n")
    case.write("het.sh", f"#!/bin/sh\n{SHOW}\n")
    assert case.output(command).split() == seen.split()
    assert callbacks is None or case.logged("runtime/paint: ") == callbacks


def test_hooks_get_the_values_typed(case):
    case.run(f"salloc --no-shell {PAINT} --color=7 --coats=7 --gloss=no", check=True)
    assert case.job("Comment") == "color='7' coats=7 gloss=False"


def test_a_name_that_slurm_has_stays_slurms(case):
    assert "invalid partition" in case.run(f"srun {PAINT} --partition=nope true").stderr


def test_two_runtimes_can_share_a_name(case):
    case.python("""
        def init(self):
            self.register(Argument("color", slurm_env="SLURM_COATS"))
    """)
    command = f"srun -l {PAINT} --color=a {SHOW} : --runtime=scripted --color=b {SHOW}"
    assert sorted(case.output(command).splitlines()) == ["0: SLURM_COLOR=a", "1: SLURM_COATS=b"]


ERRORS = {
    f"srun {PAINT} --color=plaid true": "--color rejected value: plaid",
    f"srun {PAINT} --coats=many true": "--coats rejected value: many",
    "srun --runtime=scratch --scratch true": "--scratch rejected value: (null)",
    f"SRUN_COLOR=plaid srun {PAINT} true": "process environment variable SRUN_COLOR=plaid",
    f"srun {PAINT} true : --color=red true": "--color is not an option of runtime/lua",
    "srun --color=red true": "unrecognized option '--color=red'",
    "sbatch --color=red --wrap true": "unrecognized option '--color=red'",
    "sbatch --no-such-option --wrap true": "unrecognized option '--no-such-option'",
}


@pytest.mark.parametrize(("command", "message"), ERRORS.items(), ids=ERRORS)
def test_a_bad_value_submits_nothing(case, command, message):
    done = case.run(command)
    assert done.returncode and done.stderr.count(message) == 1, done.stderr
    assert case.submitted() == 0


SALLOC = "salloc --no-shell"
WARNINGS = {
    f"{SALLOC} {PAINT} --coats=1": "would not know --coats where only --runtime selects",
    "sbatch -H job.sh": "would not know --coats where only --runtime selects",
    f"srun --coats=1 {PAINT} true": "would refuse --coats before --runtime",
    f"SRUN_COLOR=red srun {PAINT} true": "would ignore SRUN_COLOR",
    f"{SALLOC} --runtime=oci --container /tmp": "would refuse `--container PATH`",
    f"{SALLOC} --runtime=oci --container=/tmp": None,
    "SRUN_RUNTIME= srun true": "would take the empty SRUN_RUNTIME for a name",
    f"srun {PAINT} --coats=1 true": None,
    f"SALLOC_RUNTIME=paint SALLOC_COLOR=red {SALLOC} --coats=1 {PAINT}": None,
    "SBATCH_RUNTIME=paint sbatch -H job.sh": None,
}


@pytest.mark.parametrize(("command", "warning"), WARNINGS.items(), ids=WARNINGS)
def test_what_26_11_would_not_take_works_with_a_warning(case, command, warning):
    case.write("job.sh", f"#!/bin/sh\n#SBATCH {PAINT} --coats=1\n")
    lines = case.run(command, check=True).stderr.splitlines()
    shown = [line.partition(": warning: ")[2] for line in lines if ": warning: " in line]
    assert [warning in line for line in shown] == [True] * bool(warning)
    assert [log["message"] for log in case.events("log") if log["level"] == "warning"] == shown


@pytest.mark.parametrize("command", ["srun", "sbatch", "salloc"])
def test_help_and_usage(case, command):
    def printed(options):
        return case.run(f"{command} {options}", check=True).stdout

    plain, loaded = printed("--help"), printed(f"--help {PAINT}")
    assert "--runtime=name" in plain and "Options provided by runtime/" not in plain
    section = loaded.partition("\nOptions provided by runtime/paint:\n")[2].splitlines()
    assert section[:3] == [
        "      --color=name            the color of the step",
        "      --coats=value",
        "      --gloss=value",
    ]
    assert "a name that Slurm has" not in loaded
    usage = printed(f"{PAINT} --usage")
    assert usage.startswith(f"Usage: {command}") and usage.count("[--runtime=name]") == 1
    *_, options, operands = map(str.strip, usage.splitlines())
    assert options == "[--color=value] [--coats=value] [--gloss=value]"
    assert operands.strip("[]") in ("executable [args...", "command [args...")
    assert loaded.count("--runtime=name") == 1
