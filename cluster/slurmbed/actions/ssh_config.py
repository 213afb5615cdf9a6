"""Let OpenSSH in. Run as a module, this is its ProxyCommand."""

import contextlib
import os
import shlex
import sys
import threading

from slurmbed.base.errors import SlurmbedError
from slurmbed.engine import removal, ssh
from slurmbed.engine.client import Engine
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.model import USER
from slurmbed_images.protocol import Script


def render(deployment: Deployment) -> str:
    """Return the configuration. The keys that it names are removed with the cluster."""
    containers, host = deployment.containers, deployment.shell.live_host()
    stream = containers.execute(host, [Script.SSH_SERVER])
    private_key, host_key = ssh.keys(stream, host)
    stream.close()
    folder = removal.local_folder(deployment.containers.id)
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    (folder / "key").touch(0o600)
    (folder / "key").write_text(private_key)
    (folder / "known_hosts").write_text(f"slurmbed {host_key}\n")
    blocks = []
    for host in deployment.plan.hosts:
        url, container = containers.url_of(host), containers.id_of(host)
        blocks.append(f"""\
Host {host} {host}.{deployment.name}
    User {USER}
    ProxyCommand {shlex.join([sys.executable, "-m", __name__, url, container, host])}
    IdentityFile "{folder}/key"
    IdentitiesOnly yes
    HostKeyAlias slurmbed
    UserKnownHostsFile "{folder}/known_hosts"
    StrictHostKeyChecking yes
""")
    # ssh expands % in a command and in a path.
    return "\n".join(sorted(blocks)).replace("%", "%%")


def _proxy(url: str, container: str, host: str) -> None:
    stream = Engine(url).exec_socket(container, [Script.SSH_SERVER, host])
    ssh.keys(stream, host)
    stream.settimeout(None)

    def upstream() -> None:
        with contextlib.suppress(OSError):
            while data := os.read(sys.stdin.fileno(), 1 << 16):
                stream.sendall(data)

    threading.Thread(target=upstream, daemon=True).start()
    with contextlib.suppress(OSError):
        while data := stream.recv(1 << 16):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    try:
        _proxy(*sys.argv[1:])
    except SlurmbedError as error:
        sys.exit(f"slurmbed: error: {error}")
