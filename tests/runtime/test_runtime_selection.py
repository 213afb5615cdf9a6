"""Which runtime a job, a step or a het component gets."""

import json
import re
import shlex

import pytest

SHOW = "sh -c 'echo ${SLURM_RUNTIME-unset} ${SLURMBED_RUNTIME-} ${SLURMBED_HET-}'"
BATCH = f"-o out --wrap {shlex.quote(SHOW)}"

# A command, what its task sees as SLURM_RUNTIME, and the runtime that sets up each step.
CHOICES = {
    "the default": (f"srun {SHOW}", "unset", {"{0}.0": "lua"}),
    "the default, named": (f"srun --runtime=lua {SHOW}", "runtime/lua", {"{0}.0": "lua"}),
    "a name": (f"srun --runtime paint {SHOW}", "runtime/paint", {"{0}.0": "paint"}),
    "a full name, and twice": (
        f"srun --runtime=runtime/paint --runtime=paint {SHOW}",
        "runtime/paint",
        {"{0}.0": "paint"},
    ),
    "none": (f"srun --runtime=none {SHOW}", "runtime/none", {}),
    "oci": (f"srun --runtime=oci {SHOW}", "runtime/oci", {}),
    "the task's own option": (f"srun {SHOW} --runtime=paint", "unset", {"{0}.0": "lua"}),
    "SRUN_RUNTIME": (f"SRUN_RUNTIME=paint srun {SHOW}", "runtime/paint", {"{0}.0": "paint"}),
    "option over variable": (f"SRUN_RUNTIME=paint srun --runtime=none {SHOW}", "runtime/none", {}),
    "another command's variable": (f"SBATCH_RUNTIME=paint srun {SHOW}", "unset", {"{0}.0": "lua"}),
    "SLURM_RUNTIME is no input": (f"SLURM_RUNTIME=paint srun {SHOW}", "paint", {"{0}.0": "lua"}),
    "SLURM_RUNTIME is kept": (f"SLURM_RUNTIME=old srun --runtime=none {SHOW}", "old", {}),
    "srun --export=NONE": (
        f"srun --export=NONE --runtime=paint /bin/{SHOW}",
        "runtime/paint",
        {"{0}.0": "paint"},
    ),
    "sbatch": (f"sbatch --runtime=paint {BATCH}", "runtime/paint", {"{0}.batch": "paint"}),
    "SBATCH_RUNTIME": (f"SBATCH_RUNTIME=none sbatch {BATCH}", "runtime/none", {}),
    "#SBATCH over variable, and not inherited by a step": (
        "SBATCH_RUNTIME=none sbatch -o out job.sh",
        "runtime/paint",
        {"{0}.batch": "paint", "{0}.0": "lua"},
    ),
    "SALLOC_RUNTIME, not inherited by a step": (
        f"SALLOC_RUNTIME=paint salloc srun {SHOW}",
        "runtime/paint",
        {"{0}.0": "lua"},
    ),
    "a step's own": (f"salloc srun --runtime=paint {SHOW}", "runtime/paint", {"{0}.0": "paint"}),
    "het components share only the variable": (
        f"srun --runtime=paint true : {SHOW} : --runtime=scratch true",
        "runtime/paint",
        {"{0}+0.0": "paint", "{0}+1.0": "lua", "{0}+2.0": "scratch"},
    ),
    "a het component's variable": (
        f"SRUN_RUNTIME_HET_GROUP_1=paint srun true : {SHOW}",
        "runtime/paint",
        {"{0}+0.0": "lua", "{0}+1.0": "paint"},
    ),
    "a het batch script has the first component's": (
        f"sbatch -o out : --runtime=paint {BATCH}",
        "runtime/paint",
        {"{0}.batch": "lua"},
    ),
}


@pytest.fixture
def case(case):
    case.write("job.sh", f"#!/bin/sh\n#SBATCH --runtime=paint\nsrun {SHOW}\n")
    return case


@pytest.mark.parametrize(("command", "variable", "steps"), CHOICES.values(), ids=CHOICES)
def test_choice(case, command, variable, steps):
    assert case.output(command) == variable
    assert {call["id"]: call["runtime"] for call in case.calls(hook="setup")} == {
        case.ids(step): f"runtime/{name}" for step, name in steps.items()
    }


def test_each_component_is_applied_by_its_own_runtime(case):
    case.run("salloc --no-shell --runtime=paint : -n1 : --runtime=none", check=True)
    runtimes = [call["runtime"] for call in case.calls(hook="apply_job_desc")]
    assert (runtimes, case.submitted()) == (["runtime/paint", "runtime/lua"], 3)


def test_the_interactive_step_does_not_inherit_the_runtime(case):
    assert case.interact("salloc --runtime=paint", "true")[0] == 0
    assert {(call["program"], call["runtime"]) for call in case.calls()} == {
        ("salloc", "runtime/paint"),
        ("srun", "runtime/lua"),
        ("slurmstepd", "runtime/lua"),
    }


UNKNOWN = "cannot create runtime context for runtime/"
ERRORS = {
    "srun --runtime=nope true": f"{UNKNOWN}nope",
    "sbatch --runtime=nope --wrap true": f"{UNKNOWN}nope",
    "salloc --runtime=nope true": f"{UNKNOWN}nope",
    "srun true : --runtime=nope true": f"{UNKNOWN}nope",
    "srun --runtime=LUA true": f"{UNKNOWN}LUA",
    "srun --runtime= true": UNKNOWN,
    "srun --runtime": "requires an argument",
    "srun --runtime=lua --runtime=none true": "--runtime may only be given once",
    "sbatch --runtime=lua job.sh": "--runtime may only be given once",
    "SRUN_RUNTIME=nope srun true": "unable to load runtime SRUN_RUNTIME=nope: Plugin has invalid",
    "SBATCH_RUNTIME=nope sbatch job.sh": "unable to load runtime SBATCH_RUNTIME=nope",
    "srun --runtime=none --container=/tmp true": "--container is not an option of runtime/none",
}


@pytest.mark.parametrize(("command", "message"), ERRORS.items(), ids=ERRORS)
def test_a_bad_choice_submits_nothing(case, command, message):
    done = case.run(command)
    assert done.returncode and done.stderr.count(message) == 1, done.stderr
    assert case.submitted() == 0


@pytest.mark.parametrize(
    "command", ["srun --runtime=list", "sbatch --runtime=LIST", "SALLOC_RUNTIME=list salloc"]
)
def test_list(case, command):
    done = case.run(command, check=True)
    heading, *names = done.stderr.splitlines()
    assert not done.stdout
    assert heading == "Runtime plugin types are..."
    assert " ".join(map(str.strip, names)) == "lua none oci paint scratch scripted"


def test_oci_leaves_the_container_to_slurm(case):
    case.write("config.json", '{"process": {"env": []}, "root": {"path": "/"}}')
    # oci.conf's command prints the bundle that Slurm has prepared.
    bundle = json.loads(case.output("srun --runtime=oci --container=$PWD /bin/echo inside"))
    assert (bundle["process"]["args"], case.calls()) == (["/bin/echo", "inside"], [])


def test_none_starts_no_container(case):
    assert case.output("SRUN_CONTAINER=$PWD srun --runtime=none echo outside") == "outside"


def test_slurms_own_interface_knows_the_choice(case, only_since):
    only_since("26.11", "runtime interface")
    case.run("salloc --no-shell --runtime=paint : -n1 : --runtime=none", check=True)
    assert [case.job("Runtime", n) for n in (0, 2)] == ["runtime/paint", "runtime/none"]
    assert "paint" not in case.job("Runtime", 1)
    assert re.search(r"DefRuntimePlugin += runtime/lua", case.output("scontrol show config"))


def test_any_runtime_may_have_the_option_container(case):
    case.python("""
        def init(self):
            self.register(Argument("container", slurm_env="SLURM_IMAGE"))
    """)
    case.write("config.json", '{"process": {"env": []}, "root": {"path": "/"}}')
    show = "sh -c 'echo $SLURM_IMAGE ${SLURM_CONTAINER-unset}'"
    assert case.output(f"srun --runtime=scripted --container=a.sif {show}") == "a.sif unset"
    oci = "SRUN_RUNTIME=scripted srun --runtime=oci --container=$PWD /bin/echo inside"
    assert json.loads(case.output(oci))["process"]["args"] == ["/bin/echo", "inside"]


@pytest.mark.parametrize(
    ("first", "seen"), [("--container=/first", "--container=/first /first"), ("", "--interactive")]
)
def test_a_het_sallocs_interactive_step_has_the_first_components_bundle(case, first, seen):
    # salloc starts the srun that lies beside it.
    case.write("srun", "#!/bin/sh\necho $1 $SLURM_CONTAINER\n")
    case.run("ln -s /usr/bin/salloc", check=True)
    assert case.output(f"./salloc --runtime=oci {first} : --runtime=oci --container=/last") == seen
