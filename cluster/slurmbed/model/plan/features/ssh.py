"""An sshd on every host, at which each account logs in as itself with no password."""

from slurmbed.model.plan.draft import Draft
from slurmbed_images.files import File
from slurmbed_images.protocol import Service, Shared

# To name one identity is to lose the usual ones.
_CLIENT = f"""Include /etc/ssh/ssh_config.d/*.conf
GlobalKnownHostsFile {Shared.SSH}/known_hosts
IdentityFile {Shared.SSH}/%u.key
IdentityFile ~/.ssh/id_ed25519
IdentityFile ~/.ssh/id_ecdsa
IdentityFile ~/.ssh/id_rsa
"""


def add(draft: Draft) -> None:
    draft.common_files["/etc/ssh/ssh_config"] = File(_CLIENT.encode())
    for host in draft.hosts.values():
        host.daemons.append("sshd")
        # A node's slurmd waits for its own.
        if host.role != "node":
            draft.services.append(Service.SSHD.on(host.name))
