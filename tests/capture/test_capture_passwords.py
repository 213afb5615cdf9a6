"""The script masks every password that slurmbed's own patterns do, and leaves the rest alone."""

import runpy
import subprocess
from pathlib import Path

import pytest

from slurmbed.sites.capture.run import script

KNOWN = runpy.run_path(str(Path(__file__).parents[1] / "trace/test_passwords.py"))
CONF = """
StoragePass=swordfish
storagepass = two words; swordfish # old
#StoragePass=swordfish
StoragePass=/swordfish+=
StoragePass="$swordfish"
JobCompPass=swordfish\r
ProfileInfluxDBPass=swordfish
ProfileInfluxDBHost=https://admin:swordfish@influx.example.org:8086
JobCompLoc=http://elastic:sword@fish:swordfish@es.example.org:9200/slurm
JobCompParams=flush_timeout=200,sasl.password=swordfish
sasl.password=swordfish
optional notify.so url=https://example.org token=swordfish
EnergyIPMIPassword=swordfish
"""
SHELL = """
cat <<END~-----BEGIN OPENSSH PRIVATE KEY-----~abc~swordfish~-----END OPENSSH PRIVATE KEY-----~END
KEY="-----BEGIN PRIVATE KEY-----\\nswordfish\\n-----END PRIVATE KEY-----"
ipmitool -P swordfish off && ipmitool -P swordfish on
PASSWORD='$swordfish'
PASSWORD=12swordfish
"""
HARMLESS = {
    "shell": "pass=0; have_token=false\n",
    "conf": """
AccountingStoragePass=/var/run/munge/global.socket.2
AuthAltParameters=jwt_key=/etc/slurm/jwt_hs256.key
Licenses=abaqus_token:50,token:2
PartitionName=p TRESBillingWeights="CPU=1.0,License/abaqus_token=2"
StoragePassScript=/etc/slurm/print
JobCompLoc=https://es.example.org:9200/slurm\r
""",
    "code": """
slurm.log_user("bad token: " .. token .. " in " .. "it")
slurm.log_user('token='..token..' pass='..pass)
for token in string.gmatch(gres, "[^,]+") do if token == "gpu" then pass = true end end
local bypass = "root"; local token = ""
""",
}


@pytest.fixture(scope="module")
def mask(tmp_path_factory):
    functions = script().rpartition('main "$@"')[0]
    work = tmp_path_factory.mktemp("masks")

    def run(command, text=""):
        line = f'{functions}\nexport LC_ALL=C; work="$0"; {command}'
        done = subprocess.run(["dash", "-c", line, work], input=text.encode(), capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout.decode()

    run("write_masks")
    return lambda kind, lines: run(f"mask {kind}", lines.replace("~", "\n")).split("\n")


@pytest.mark.parametrize(
    ("kind", "lines"),
    [
        ("shell", KNOWN["SHELL"] + SHELL),
        ("code", KNOWN["CODE"]),
        ("conf", KNOWN["SETTINGS"] + CONF),
    ],
    ids=["shell", "code", "conf"],
)
def test_no_password_stays_and_no_line_moves(mask, kind, lines):
    masked = mask(kind, lines)
    assert [line for line in masked if "fish" in line] == []
    assert len(masked) == len(lines.replace("~", "\n").split("\n"))


@pytest.mark.parametrize(("kind", "lines"), [("shell", KNOWN["HARMLESS"]), *HARMLESS.items()])
def test_text_without_one_stays_as_it_is(mask, kind, lines):
    assert mask(kind, lines) == lines.split("\n")


def test_a_string_stays_a_string(mask):
    lines = """local token = "a\\"b"; f({password='x'}, "ipmitool -P y on")"""
    assert mask("code", lines) == [
        """local token = "REDACTED"; f({password='REDACTED'}, "ipmitool -P REDACTED on")"""
    ]


def test_of_a_command_line_only_the_request_stays():
    lines = {
        "/bin/sbatch -J x -N 2-4 -d afterok:1 --exclusive --mem 4G job.sh -n 5 -w swordfish": (
            "sbatch --nodes=2-4 --dependency=afterok:1 --exclusive --mem=4G"
        ),
        "sbatch --export=A=b -w swordfish -n2 --gres=gpu:a100:1": (
            "sbatch --ntasks=2 --gres=gpu:a100:1"
        ),
        "sbatch -w n[1-2] --wrap ldapsearch -w swordfish": "sbatch --nodelist=n[1-2] --wrap",
        "sbatch --wrap=hostname --gres=gpu:1": "sbatch",
        "sbatch -p a,b -N1 : --nice -C x&y job.sh : -n 2": (
            "sbatch --partition=a,b --nodes=1 : --nice --constraint=x&y"
        ),
        "salloc -J my own job -G 1": "salloc --gpus=1 --wrap",
        "srun --unknown program -w swordfish": "srun --wrap",
        "python submit.py --nodes=2": "",
    }
    functions = script().rpartition('main "$@"')[0]
    line = f'{functions}\nawk "$safe_options"\'{{ print safe_options($0, "my own job") }}\''
    done = subprocess.run(
        ["dash", "-c", line], input="\n".join(lines), capture_output=True, text=True
    )
    assert done.stdout.split("\n")[:-1] == [*lines.values()]
