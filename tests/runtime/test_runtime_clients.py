"""The hooks in scrontab, scrun and slurmrestd."""

import copy
import json
import re
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from runtime_case import FILES, USER1

from slurmbed import Cluster

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
SLURMRESTD = 64031
NEVER = "0 0 1 1 *"


def refuse(case, hook):
    case.lua(f"function slurm_runtime_{hook}() return slurm.ESLURM_ACCESS_DENIED end")


@pytest.fixture
def scrontab(case, build):
    if case.run("command -v scrontab").returncode:
        pytest.skip(f"Slurm {build} has no scrontab")
    yield lambda table: case.run("scrontab -", input=table)
    case.run("scrontab -r", check=True)


def test_scrontab_applies_each_entry_with_its_own_runtime(case, scrontab):
    table = f"{NEVER} true\n#SCRON --runtime=paint --color=red\n{NEVER} true\n{NEVER} true\n"
    assert scrontab(table).returncode == 0
    calls = case.calls(program="scrontab", uid=USER1, id=None)
    assert [f"{call['runtime']} {call['hook']}" for call in calls] == [
        "runtime/lua apply_job_desc",
        "runtime/lua apply_env",
        "runtime/paint apply_job_desc",
        "runtime/lua apply_job_desc",
        "runtime/lua apply_env",
    ]
    assert [case.job("Comment", n) for n in range(3)] == ["(null)", "color='red'", "(null)"]


@pytest.mark.slow
def test_a_scrontab_entry_runs_under_its_runtime(case, scrontab):
    scrontab("#SCRON --runtime=paint --color=red\n* * * * * printenv SLURM_COLOR >/home/case/out\n")
    case.until("cat out || :", "red")
    assert case.calls(hook="run")[0]["runtime"] == "runtime/paint"
    assert case.hooks(program="scrontab") == ["apply_job_desc"]


@pytest.mark.parametrize(
    ("hook", "option", "message"),
    [
        ("apply_job_desc", "-n1", "apply_job_desc failed: Access/permission denied"),
        ("apply_env", "-n1", "apply_env failed: Access/permission denied"),
        ("setup", "--runtime=nope", "cannot create runtime context for runtime/nope"),
        ("setup", "--runtime=list", "--runtime=list is not available in scrontab"),
    ],
)
def test_scrontab_installs_nothing_that_is_refused(case, scrontab, since, hook, option, message):
    if since("26.11") and option == "--runtime=list":
        message = "Invalid option found in #SCRON line: --runtime=list"
    refuse(case, hook)
    done = scrontab(f"#SCRON {option}\n{NEVER} true\n")
    assert done.returncode == 1 and message in done.stderr
    assert case.submitted() == 0 and NEVER not in case.run("scrontab -l").stdout


@pytest.fixture
def scrun(case, only_since):
    only_since("23.11", "scrun whose `create` starts the container")
    process = {"args": ["/bin/echo", "inside"], "env": [], "terminal": False}
    bundle = {"ociVersion": "1.0.0", "process": process, "root": {"path": "/"}}
    case.write("config.json", json.dumps(bundle))
    case.write("contain", (FILES / "contain").read_text())


def test_scrun_applies_the_job_it_allocates(case, scrun):
    case.run("./contain", check=True)
    assert json.loads(case.output("cat out"))["process"]["args"] == ["/bin/echo", "inside"]
    assert case.hooks(program="scrun", uid=USER1, id=None) == ["apply_job_desc", "apply_env"]
    assert case.hooks(program="srun") == ["apply_step_req", "apply_env", "apply_launch_params"]


def test_scrun_passes_an_option_on_to_its_srun(case, scrun):
    case.cluster.publish(conf={"DefRuntimePlugin": "runtime/paint"})
    try:
        case.run("SCRUN_COLOR=red ./contain", check=True)
    finally:
        case.cluster.publish(conf={"DefRuntimePlugin": None})
    given = [line for line in case.events("log") if line["message"].endswith("on_arg red env 0")]
    assert [line["program"] for line in given] == ["scrun", "srun"]
    assert "SLURM_COLOR=red" in json.loads(case.output("cat out"))["process"]["env"]


def test_scrun_in_an_allocation_applies_nothing(case, scrun):
    case.run("salloc ./contain", check=True)
    assert case.hooks(program="scrun") == [] and "apply_step_req" in case.hooks()


@pytest.mark.parametrize("hook", ["apply_job_desc", "apply_env"])
def test_a_refusal_fails_scrun(case, scrun, hook):
    refuse(case, hook)
    done = case.run("./contain")
    assert done.returncode == 1 and f"{hook} failed: Access/permission denied" in done.stderr
    assert (case.hooks()[-1], case.submitted()) == (hook, 0)


@pytest.fixture(scope="module")
def api(build):
    """The newest version of the REST interface: each release has brought one."""
    if not build.has("rest"):
        pytest.skip(f"Slurm {build} lacks rest: {build.lacks['rest']}")
    return f"v0.0.{build.release.number - 7}"


@pytest.fixture
def rest(api, case, since, only_since):
    """Post to slurmrestd as user1. Returns the HTTP status and the reply."""
    token = case.output("scontrol token").removeprefix("SLURM_JWT=")

    def post(path, body, token=token):
        if path == "allocate":
            only_since("24.05", "allocation over REST")
        if not since("24.05"):
            body = with_script_apart(body, environment_as_object=not since("23.02"))
        headers = {"Content-Type": "application/json", "X-SLURM-USER-TOKEN": token}
        headers["X-SLURM-USER-NAME"] = "user1"
        url = f"{forward.url}/slurm/{api}/job/{path}"
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        try:
            reply = DIRECT.open(request, timeout=120)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            status, text = reply.status, reply.read().decode()
        # 23.02 does what was asked, and still calls it an error that there is no database.
        if api == "v0.0.39" and re.findall(r'"error_number": (\d+)', text) == ["7000"]:
            return 200, text
        return status, text

    with case.cluster.forward("controller", 6820) as forward:
        yield post


def with_script_apart(body, environment_as_object):
    body = copy.deepcopy(body)
    for one in body.get("jobs") or [body["job"]]:
        body["script"] = one.pop("script")
        if environment_as_object:
            one["environment"] = dict(entry.split("=", 1) for entry in one["environment"])
    return body


def job(*environment, **fields):
    return {
        "script": "#!/bin/sh\necho $(id -un) $SLURM_RUNTIME $SLURM_COLOR $SLURMBED_RUNTIME_DATA",
        "current_working_directory": "/home/case",
        "standard_output": "/home/case/out",
        "environment": ["PATH=/usr/bin", *environment],
        **fields,
    }


REQUESTS = {
    "submit": ("submit", {"job": job()}, 1),
    "het submit": ("submit", {"jobs": [job(), job()]}, 2),
    "allocate": ("allocate", {"job": job(script=None)}, 1),
    "het allocate": ("allocate", {"hetjob": [job(script=None), job(script=None)]}, 2),
}


def assert_applied_to_each_component(case, components):
    assert case.submitted() == components
    calls = case.calls(program="slurmrestd", uid=SLURMRESTD, id=None, result=0)
    assert [call["hook"] for call in calls] == ["apply_job_desc"] * components
    assert case.job("UserID") == str(USER1)


@pytest.mark.parametrize("kind", ["submit", "het submit", "allocate"])
def test_slurmrestd_applies_each_component(case, rest, kind):
    path, body, components = REQUESTS[kind]
    status, reply = rest(path, body)
    assert status == 200, reply
    assert json.loads(reply)["meta"]["plugin"]["type"].startswith("openapi/")
    assert_applied_to_each_component(case, components)


def test_slurmrestd_applies_each_component_of_a_het_allocation(case, rest, only_since):
    only_since("24.05", "allocation over REST")
    # Stock slurmrestd cannot read a late grant, as every het one is, and its reply then depends on
    # a race with slurmctld. A held job gets no grant.
    with ThreadPoolExecutor(1) as pool:
        request = pool.submit(rest, "allocate", {"hetjob": [job(script=None, hold=True)] * 2})
        try:
            case.until("squeue -h -o %T", "PENDING\nPENDING")
            assert_applied_to_each_component(case, 2)
        finally:
            case.run("scancel --me", check=True)
        status, reply = request.result()
    assert status >= 400 and "already completing or completed" in reply


@pytest.mark.parametrize(("path", "body", "_"), REQUESTS.values(), ids=REQUESTS)
def test_a_refusal_fails_the_request(case, rest, path, body, _):
    refuse(case, "apply_job_desc")
    status, reply = rest(path, body)
    assert status >= 400 and "permission denied" in reply
    assert case.submitted() == 0


def test_a_request_names_its_runtime_and_gives_data(case, rest):
    data = json.dumps({"colour": "red", "coats": 2, "gloss": True})
    rest("submit", {"job": job("SLURMBED_RUNTIME=paint", f"SLURMBED_RUNTIME_DATA={data}")})
    case.settle()
    assert case.output("cat out") == "user1 runtime/paint red"
    assert case.job("Comment") == "color='red' coats=2 gloss=True"
    assert case.logged("runtime/paint: ") == ["reset 0", "on_arg red data 0"]
    assert case.calls(hook="run")[0]["runtime"] == "runtime/paint"


@pytest.mark.parametrize(
    ("runtime", "data", "message"),
    [
        ("nope", "{}", "cannot create runtime context for runtime/nope"),
        ("paint", '{"colour": "plaid"}', "--color rejected value: plaid"),
        ("paint", '{"size": 1}', "size is not a field of runtime/paint"),
        ("paint", "[]", "must be a JSON object"),
        ("paint", "{", "is not JSON"),
    ],
)
def test_a_bad_choice_fails_the_request(case, rest, runtime, data, message):
    body = {"job": job(f"SLURMBED_RUNTIME={runtime}", f"SLURMBED_RUNTIME_DATA={data}")}
    assert rest("submit", body)[0] >= 400 and case.submitted() == 0
    assert message in case.cluster.logs("controller", "slurmrestd")


def test_slurmrestd_takes_up_a_published_plugin(case, rest):
    body = {"job": job("SLURMBED_RUNTIME=paint", name="forbidden", hold=True)}
    assert rest("submit", body)[0] >= 400
    edited = (FILES / "paint.py").read_bytes().replace(b"forbidden", b"barred")
    case.cluster.publish(plugins={"paint": edited})
    try:
        assert rest("submit", body)[0] == 200
    finally:
        case.cluster.publish(FILES / "paint.py")


def test_requests_at_once_keep_their_own_runtime_and_values(case, rest):
    def submit(coats):
        paint = ["SLURMBED_RUNTIME=paint", f'SLURMBED_RUNTIME_DATA={{"coats": {coats}}}']
        return rest("submit", {"job": job(*paint * (coats % 2), name=f"j{coats}", hold=True)})[0]

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(submit, range(24))) == {200}
    assert set(case.output("squeue -h -o %j/%k").split()) == {
        f"j{n}/coats={n}" if n % 2 else f"j{n}/(null)" for n in range(24)
    }
    assert len(case.calls(runtime="runtime/lua", result=0)) == 12


@pytest.mark.slow
def test_with_accounting_slurmrestd_serves_the_database(slurm, api):
    with Cluster(1, slurm=slurm, features=["rest", "accounting"]) as cluster:
        token = cluster.run("scontrol token", check=True).stdout.strip().partition("=")[2]
        url = f"{cluster.forward('controller', 6820).url}/slurmdb/{api}/accounts"
        with DIRECT.open(urllib.request.Request(url, None, {"X-SLURM-USER-TOKEN": token})) as reply:
            assert "users" in [account["name"] for account in json.load(reply)["accounts"]]


def test_a_request_needs_a_valid_token(case, rest):
    assert rest("submit", {"job": job()}, token="wrong")[0] >= 400
    assert case.submitted() == 0
