"""What a message loses of a private file, and what it keeps."""

import hashlib

import pytest

from slurmbed.base.private import Private
from slurmbed.base.secrets import Censor

FILES = {
    "bmc.cred": b"operator swordfish\n",
    "site.yaml": b"timeout: 30\ncommunity: herring\npartition: interactive\n",
    "prolog": b'#!/bin/sh\nset -x\nwake --code s3cond-try "$1"\necho "the door code is fish"\n',
    "job_submit.lua": b"""
if job.comment == "letmein" and job.partition == "interactive" then return 0 end
slurm.log_user("give a time limit")
""",
}
CENSOR = Censor(
    {"partitions": ["interactive"]}, [(name, Private(data)) for name, data in FILES.items()]
)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("bmc.cred", "login failed with swordfish.", "login failed with {}."),
        ("bmc.cred", "n1: operator swordfish", "n1: {}"),
        ("site.yaml", "bad value 'herring'", "bad value '{}'"),
        ("prolog", "+ wake --code s3cond-try n1\nnext", "+ {}\nnext"),
        ("prolog", 'line 3: `wake --code s3cond-try "$1"\'', "line 3: `{}'"),
        ("prolog", "wake: s3cond-try is wrong", "wake: {} is wrong"),
        ("prolog", "the door code is fish", "{}"),
        ("job_submit.lua", "sbatch --comment=letmein", "sbatch --comment={}"),
        ("job_submit.lua", 'at: if job.comment == "letmein" and j...', "at: {}.."),
    ],
)
def test_a_quotation_becomes_the_files_name_and_digest(name, text, expected):
    stand_in = f"[withheld: {name}, sha256:{hashlib.sha256(FILES[name]).hexdigest()[:12]}]"
    assert CENSOR.text(text).rstrip(".") == expected.format(stand_in).rstrip(".")


@pytest.mark.parametrize(
    "text",
    [
        "refused (give a time limit)",
        "sbatch --partition=interactive",
        "timeout on the partition, with 1 + 2 jobs",
        "job_submit.lua:2: attempt to index a nil value",
    ],
)
def test_the_rest_of_a_message_stays(text):
    assert CENSOR.text(text) == text
