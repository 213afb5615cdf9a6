"""What can be done to a host to break it. Each method returns a `Fault`, which can be undone."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from slurmbed.actions.faults import Fault, ledger, lifecycle, model
from slurmbed.base.errors import SpecError, unknown
from slurmbed.base.text import decode
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan import cloud, light
from slurmbed.model.plan.accounts import uids
from slurmbed_images.protocol import SPOOL

_TEN_YEARS = 10 * 365 * 24 * 3600
_UID_SHIFT, _LAST_UID = 20_000, 65533
_LONGEST_DELAY = 600_000


class HostFaults:
    _deployment: Deployment
    name: str

    def kill(self) -> Fault:
        """Cut the host's power. The undo boots it again."""
        return self._inject(model.Kill(host=self.name))

    def reboot(self) -> Fault:
        """Cut the host's power, and return once it has booted again."""
        return lifecycle.reboot(self._deployment, self.name)

    def pause(self) -> Fault:
        """Freeze every process. The host's kernel still accepts connections."""
        return self._inject(model.Pause(host=self.name))

    def resume(self) -> None:
        """Undo a pause."""
        lifecycle.undo(
            self._deployment,
            lambda entry: isinstance(entry, model.Pause) and entry.host == self.name,
        )

    def stop_daemon(self, daemon: str | None = None) -> Fault:
        """End a daemon with SIGTERM: by default the host's own, such as a node's slurmd."""
        name = self._daemon(daemon)
        return self._inject(model.Daemon(kind="stop-daemon", host=self.name, daemon=name))

    def kill_daemon(self, daemon: str | None = None) -> Fault:
        """End a daemon with SIGKILL, so that it saves nothing."""
        name = self._daemon(daemon)
        return self._inject(model.Daemon(kind="kill-daemon", host=self.name, daemon=name))

    def restart_daemon(self, daemon: str | None = None) -> Fault:
        """Stop a daemon if it runs, start it, and wait for it unless a fault holds it back."""
        return lifecycle.restart_daemon(self._deployment, self.name, self._daemon(daemon))

    def cut_off(self) -> Fault:
        """Drop every packet to and from the host."""
        return self._inject(model.Split(kind="cut-off", host=self.name, sides=((self.name,),)))

    def block_incoming(self, source: str | None = None, *, port: int | None = None) -> Fault:
        """Drop connections to this host: all, or those from one host or to one port."""
        return self._block("block-incoming", source, port)

    def block_outgoing(self, to: str | None = None, *, port: int | None = None) -> Fault:
        """Drop connections from this host: all, or those to one host or one port."""
        return self._block("block-outgoing", to, port)

    def lose_packets(self, share: float) -> Fault:
        """Drop a random share, such as 0.3, of the packets that come to the host."""
        if isinstance(share, bool) or not isinstance(share, int | float) or not 0 < share <= 1:
            raise SpecError(f"the share of packets must be above 0 and at most 1, not {share!r}")
        return self._inject(model.Loss(host=self.name, share=share))

    def delay(self, milliseconds: int, *, jitter: int = 0) -> Fault:
        """Hold each packet that the host sends so long, give or take up to `jitter`."""
        self._require_full("its network interface")
        _whole("the delay in milliseconds", milliseconds, 1, _LONGEST_DELAY)
        _whole("the jitter in milliseconds", jitter, 0, milliseconds)
        return self._inject(model.Delay(host=self.name, milliseconds=milliseconds, jitter=jitter))

    def hang_files(self) -> Fault:
        """Make the homes, the shared folders and the mounts hang, as under a dead NFS server."""
        self._require_full("its mounts")
        return self._inject(model.Hang(host=self.name))

    def skew_clock(self, seconds: int) -> Fault:
        """Move the host's clock ahead, or back if `seconds` is negative."""
        self._require_full("its clock")
        if not _whole("the skew in seconds", seconds, -_TEN_YEARS, _TEN_YEARS):
            raise SpecError("a skew of 0 seconds is no fault")
        return self._inject(model.Clock(host=self.name, seconds=seconds))

    def change_munge_key(self) -> Fault:
        """Restart the host's munged with a key that no other host has."""
        self._require_full("its munged")
        if "munged" not in self._deployment.plan.hosts[self.name].daemons:
            raise SpecError(f'{self.name} has no munge key, as the cluster has auth="slurm"')
        return self._inject(model.Key(host=self.name))

    def change_uid(self, user: str = "user1", uid: int | None = None) -> Fault:
        """Give an account another uid on this host alone: by default, one that nobody has.

        For a system account, such as `slurm`, the host's daemons start again.
        """
        self._require_full("/etc/passwd")
        users = uids(self._deployment.plan.spec)
        accounts = users if user in users else users | self._accounts()
        if user not in accounts:
            raise SpecError(unknown("user", user, accounts))
        if not (usual := accounts[user]):
            raise SpecError(f"{user} must keep uid 0, as slurmbed reaches the host as root")
        if uid is None:
            uid = usual + (_UID_SHIFT if usual + _UID_SHIFT <= _LAST_UID else -_UID_SHIFT)
        elif _whole("a uid", uid, 1, _LAST_UID) == usual:
            raise SpecError(f"{uid} is the uid that {user} has everywhere")
        system = user not in users
        return self._inject(
            model.Uid(host=self.name, user=user, uid=uid, usual=usual, system=system)
        )

    def fill_spool(self) -> Fault:
        """Leave no space in a node's SlurmdSpoolDir."""
        self._require_full("its spool's file system")
        if SPOOL not in self._deployment.plan.hosts[self.name].tmpfs:
            raise SpecError(f"{self.name} has no spool folder to fill; only compute nodes do")
        return self._inject(model.Spool(host=self.name))

    def fail_resume(self) -> Fault:
        """Leave a node's host off when Slurm resumes it, until ResumeTimeout sets it down."""
        if self.name not in cloud.switched(self._deployment.plan):
            raise SpecError(
                f'Slurm never resumes {self.name}: that takes a node, and features=["power"]'
            )
        return self._inject(model.NoResume(host=self.name))

    def _inject(self, entry: model.Entry) -> Fault:
        return lifecycle.inject(self._deployment, entry)

    def _require_full(self, shared: str) -> None:
        light.require_full(self._deployment.plan.hosts[self.name], shared)

    def _accounts(self) -> dict[str, int]:
        """Return the usual uid of each account that the host has."""
        table = b"".join(self._deployment.containers.get_files(self.name, "/etc/passwd").values())
        found = {
            name: int(uid) for name, uid in re.findall(r"(?m)^(.+?):.*?:(\d+):", decode(table))
        }
        changed = (entry for entry in ledger.read(self._deployment) if isinstance(entry, model.Uid))
        return found | {entry.user: entry.usual for entry in changed if entry.host == self.name}

    def _daemon(self, name: str | None) -> str:
        names = self._deployment.plan.hosts[self.name].daemons
        if name is None:
            own = ("slurmctld", "slurmd", "slurmdbd", "sackd", "slurmrestd")
            return next((daemon for daemon in own if daemon in names), names[-1])
        if name == "munged":
            self._require_full("its munged")
        if name not in names:
            raise SpecError(f"{self.name} runs no {name!r}; its daemons are {', '.join(names)}")
        return name

    def _block(
        self, kind: Literal["block-incoming", "block-outgoing"], peer: str | None, port: int | None
    ) -> Fault:
        peer = None if peer is None else self._deployment.plan.resolve(peer)
        if peer == self.name:
            raise SpecError(f"{peer} always reaches itself; name another host")
        port = None if port is None else _whole("a port", port, 1, 65535)
        return self._inject(model.Block(kind=kind, host=self.name, peer=peer, port=port))


def split(deployment: Deployment, sides: Sequence[str | Iterable[str]]) -> Fault:
    """Split the network. Each side is a host or a list of hosts."""
    named = tuple(
        tuple(map(deployment.plan.resolve, [side] if isinstance(side, str) else side))
        for side in sides
    )
    hosts = [host for side in named for host in side]
    if not named or not all(named):
        raise SpecError("a split needs at least one side, and a host on each")
    if twice := [host for host in hosts if hosts.count(host) > 1]:
        raise SpecError(f"a split names each host once, but {twice[0]} is named twice")
    if len(named[0]) == len(deployment.plan.hosts):
        raise SpecError("a split with every host on one side splits nothing")
    return lifecycle.inject(deployment, model.Split(kind="split", host=hosts[0], sides=named))


def _whole(what: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
        raise SpecError(f"{what} must be a whole number from {low} to {high}, not {value!r}")
    return value
