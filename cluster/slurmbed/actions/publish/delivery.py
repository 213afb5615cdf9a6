"""Put files on hosts from outside Slurm, as an administrator's own tools would."""

import io
import tarfile

from slurmbed.actions.publish.edits import Changes
from slurmbed.actions.publish.reconfigure import Rejected
from slurmbed.base.text import encode
from slurmbed.live.deployment import Deployment, Reply, read_replies
from slurmbed.model.plan.model import LIB


def deliver(deployment: Deployment, changes: Changes, running: list[str]) -> None:
    """Change files on all hosts at once. One that does not run has them when it does again."""
    wanted = {host: files for host, files in changes.items() if files}
    if live := {host: files for host, files in wanted.items() if host in running}:
        argv = [f"{LIB}/deliver", *live]
        done = deployment.run(running[0], argv, input=_parcel(live), timeout=None)
        replies = read_replies(done.stdout)
        for host in live:
            reply = replies.get(host, Reply(1, "it does not answer"))
            if reply.status:
                raise Rejected(f"cannot install files on {host}: {reply.output}")
    for host in wanted.keys() - live.keys():
        # The engine can add to a container that does not run, but not remove from it.
        if files := {path: file for path, file in wanted[host].items() if file is not None}:
            deployment.engine.put_files(deployment.container(host), files)


def _parcel(changes: Changes) -> bytes:
    """Return the archive that `take-delivery` reads. It holds each content once."""
    contents: dict[bytes, str] = {}
    members = {}
    for host, files in changes.items():
        lines = []
        for path, file in files.items():
            if file is None:
                lines.append(f"0 0 - {path}\n")
            else:
                name = contents.setdefault(file.content, str(len(contents)))
                lines.append(f"{file.mode:o} {file.uid} {name} {path}\n")
        members[f"lists/{host}"] = encode("".join(lines))
    members |= {name: content for content, name in contents.items()}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()
