"""Put files on hosts from outside Slurm, as an administrator's own tools would."""

from urllib.parse import quote

from slurmbed.actions.faults import ledger
from slurmbed.actions.publish.edits import Changes
from slurmbed.actions.publish.reconfigure import Rejected
from slurmbed.base.errors import SpecError
from slurmbed.base.text import decode, encode
from slurmbed.live import mounts
from slurmbed.live.deployment import Deployment
from slurmbed.live.files import is_common
from slurmbed_images.files import File, pack
from slurmbed_images.protocol import OWN, Reply, Script, read_replies


def deliver(deployment: Deployment, changes: Changes) -> None:
    """Change files on all hosts at once. One that does not run has them when it does again."""
    changes = _past_hanging(deployment, changes)
    mounts.check_hosts(deployment.plan.spec, deployment.shell.everywhere, changes)
    wanted: Changes = {}
    for host, files in changes.items():
        if files:
            wanted.setdefault(deployment.plan.machine_of(host), {}).update(files)
    running = deployment.containers.up()
    live = {host: files for host, files in wanted.items() if host in running}
    entry_hosts = deployment.plan.by_engine(running)
    # A silent engine's hosts would come back with the old files, and nothing would say so.
    deployment.containers.require_engines(wanted)
    for engine, hosts in deployment.plan.by_engine(live).items():
        argv, parcel = [Script.DELIVER, *hosts], _parcel({host: live[host] for host in hosts})
        done = deployment.shell.run(entry_hosts[engine][0], argv, input=parcel, timeout=None)
        replies = read_replies(decode(done.stdout))
        for host in hosts:
            reply = replies.get(host, Reply(1, "it does not answer"))
            if reply.status:
                raise Rejected(f"cannot install files on {host}: {reply.output}")
    for host in wanted.keys() - live.keys():
        # The engine can add to a container that does not run, but not remove from it.
        added = {path: file for path, file in wanted[host].items() if file is not None}
        # `faults/wake` removes what these name.
        for path, file in wanted[host].items():
            added[f"{OWN}/withdrawn/{quote(path, safe='')}"] = File(b"" if file else encode(path))
        deployment.containers.put_files(host, added)


def _past_hanging(deployment: Deployment, changes: Changes) -> Changes:
    """Leave the files in shared folders to the hosts on which those do not hang."""
    paths = {path for files in changes.values() for path in files}
    shared = {path for path in paths if is_common(deployment.plan.spec, path)}
    if not shared or not (hanging := ledger.hanging(deployment)):
        return changes
    able = set(deployment.containers.running()) - hanging
    if lost := shared - {path for host in able for path in changes.get(host, ())}:
        raise SpecError(f"cannot write {min(lost)}: the shared folders hang on {min(hanging)}")
    return {
        host: {path: file for path, file in files.items() if host in able or path not in shared}
        for host, files in changes.items()
    }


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
    return pack({name: File(content) for name, content in members.items()})
