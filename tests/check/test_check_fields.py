"""What the checker gives job_submit.lua and cli_filter.lua, beside what a real Slurm does."""

import re

import pytest

from slurmbed import Cluster
from slurmbed.check import plugins, sandbox
from slurmbed.check.protocol import WorkOrder, World
from slurmbed.check.submit import fields, options, requests
from slurmbed.lua import Chunk

# The release whose values the checker gives.
RELEASE = "24.11"
MADE_UP = {
    *("job_rec.job_id", "job_rec.submit_time", "job_rec.priority"),
    *("partition.nodes", "partition.total_nodes", "partition.total_cpus"),
}
SHOW = """
local function show(kind, record, names)
  local words = {}
  for name in names:gmatch("%S+") do
    local value = record[name]
    if type(value) == "number" then value = ("%.0f"):format(value) end
    if type(value) == "table" then value = "table" end
    words[#words + 1] = kind .. "." .. name .. "=" .. tostring(value):gsub("%s", "_")
  end
  slurm.log_info("SEEN %s", table.concat(words, " "))
end
"""
# Without accounting, Slurm 24.11 crashes when a script reads assoc_qos.
JOB_DESC = " ".join(sorted(fields.JOB_DESC.keys() - {"assoc_qos"}))
JOB_SUBMIT = f"""{SHOW}
function slurm_job_submit(job, parts)
  if job.wckey == "accept" then job.wckey = "" return 0 end
  show("job_desc", job, "{JOB_DESC}")
  show("partition", parts.batch, "{" ".join(fields.PARTITION)}")
  return -1
end
function slurm_job_modify(job, rec)
  show("job_desc", job, "{JOB_DESC}")
  show("job_rec", rec, "{" ".join(fields.JOB_REC)}")
  return -1
end
""".encode()
CLI_FILTER = f"""{SHOW}
function slurm_cli_setup_defaults() return 0 end
function slurm_cli_post_submit() return 0 end
function slurm_cli_pre_submit(options)
  show("options", options, "{" ".join(options.OPTIONS)}")
  return 0
end
""".encode()


@pytest.fixture(scope="module")
def cluster():
    files = {"job_submit.lua": JOB_SUBMIT, "cli_filter.lua": CLI_FILTER}
    nodes, partitions = [{"count": 1, "gpus": 2}], [{"name": "batch"}]
    with Cluster(nodes, slurm=RELEASE, partitions=partitions, files=files) as cluster:
        cluster.run(r"printf '#!/bin/sh\nsrun hostname\n' >job.sh", check=True)
        yield cluster


def seen(text):
    lines = re.findall("SEEN (.*)", text)
    return dict(word.split("=", 1) for line in lines for word in line.split())


def pretended(plugin, source):
    """Yield each command of an ordinary user that the checker tries, and what the script saw."""
    for life in requests.sequences(plugin, Chunk(b"")):
        if life[0].request.startswith("`"):
            runs = sandbox.run(WorkOrder(source, "5.1", World(0), life, plugin=plugin)).runs
            logs = "\n".join(line.text for run in runs for line in run.logs)
            yield life[0].request.strip("`"), seen(logs)


@pytest.mark.parametrize(
    ("plugin", "source"),
    [(plugins.JOB_SUBMIT, JOB_SUBMIT), (plugins.CLI_FILTER, CLI_FILTER)],
    ids=["job_submit", "cli_filter"],
)
def test_a_script_sees_what_slurm_would_show_it(cluster, plugin, source):
    job = cluster.run("sbatch --parsable -t30 -b now+1day --wckey=accept job.sh", check=True)
    expected = dict(pretended(plugin, source))
    assert len(expected) >= 5 and all(expected.values())
    differing = []
    for command, ours in expected.items():
        earlier = len(cluster.logs("controller", "slurmctld"))
        done = cluster.run(command.replace("update", f"update JobId={job.stdout.strip()}"))
        real = seen(done.stderr + cluster.logs("controller", "slurmctld")[earlier:])
        ours |= dict.fromkeys(ours.keys() & fields.LACKING[RELEASE], "nil")
        differing += [
            (command, name, ours[name], real.get(name))
            for name in sorted(ours.keys() - MADE_UP)
            if ours[name] != real.get(name)
        ]
    assert differing == []
