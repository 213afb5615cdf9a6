"""Rows of sacct, records of scontrol, and a capture that holds them."""

import shutil

HEADER = (
    "JobID|JobName|State|User|Account|Partition|QOS|WCKey|Constraints|Submit|Elapsed|Timelimit|"
    "Licenses|ReqTRES|AllocTRES|NodeList|WorkDir|Comment|SubmitLine"
)


def row(job, user="ann", partition="batch", time="01:00:00", tres="cpu=1,mem=100M,node=1", **more):
    cells = {"JobID": job, "JobName": "run", "State": "COMPLETED", "User": user, "Submit": 1}
    cells |= {"Partition": partition, "Timelimit": time, "Elapsed": "00:01:00", "NodeList": "n1"}
    cells |= {"ReqTRES": tres, "AllocTRES": tres, "SubmitLine": "sbatch", **more}
    return "|".join(str(cells.get(column, "")) for column in HEADER.split("|"))


def record(job, user="ann", **more):
    fields = {"JobState": "PENDING", "Partition": "batch", "TimeLimit": "01:00:00", "NumNodes": 1}
    fields |= {"NumTasks": 1, "MinMemoryNode": "100M", "OverSubscribe": "OK", **more}
    lines = "".join(f"   {key}={value}\n" for key, value in fields.items() if value != "")
    return f"JobId={job} JobName=run\n   UserId={user}(2001)\n{lines}"


def capture_of(site, queue=(), history=(), files=()):
    """Return a capture beside a site's folder, with that folder as its configuration."""
    folder = site.with_name(f"{site.name}-capture")
    shutil.copytree(site, folder / "slurm")
    head = 'version = 1\ncluster = "c"\nrelease = "24.11.5"\ntime = 1790000000\ndays = 30\n'
    head += 'user = "root"\nfolder = "/etc/slurm"\ntimezone = "Etc/UTC"\nutc_offset = 0\n'
    texts = {"capture.toml": head, "unread.txt": "Cause|Name|Detail\n"}
    texts |= {"groups.txt": "Group|GID|Members\n", "users.txt": "User|UID|GID\n"}
    texts |= {f"{name}.txt": "" for name in ("nodes", "partitions", "reservations", "licenses")}
    texts |= dict(files)
    texts |= {"queue.txt": "\n".join(queue), "jobs.txt": "\n".join([HEADER, *history, ""])}
    for name, text in texts.items():
        (folder / name).write_text(text)
    return folder
