"""The requests slurmbed makes of one engine, with its failures put in a user's terms."""

import contextlib
import io
import resource
import secrets
import tarfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from docker.errors import APIError, DockerException, NotFound
from urllib3.exceptions import HTTPError

from slurmbed.base import private
from slurmbed.base.errors import CommandError, SpecError
from slurmbed.engine import connection, network_turns, settings, tunnel
from slurmbed.engine.errors import Refused, SubnetTaken, Unanswered
from slurmbed.engine.exec_socket import ExecSocket
from slurmbed.engine.health import Health
from slurmbed.engine.labels import ENGINES, ID
from slurmbed.engine.private import RUN
from slurmbed.model.plan.container import NETWORK_OPTIONS, Container
from slurmbed.model.plan.engine_info import DOCKER, PODMAN, EngineInfo
from slurmbed_images.files import File, pack

DISK_FULL = "no space left on device"

_SUBNET_TAKEN = ("overlap", "is already used on the host or by another config")


@dataclass(frozen=True)
class Resource:
    """A container, network or volume. Only a container has an image, and a state."""

    id: str
    labels: Mapping[str, str]
    state: str = ""
    image: str = ""


class Engine:
    """One engine, Docker or Podman. Safe to share between threads."""

    def __init__(self, url: str) -> None:
        try:
            _ = urlsplit(url).port
        except ValueError as error:
            raise SpecError(f"{url} is no address of an engine: {error}") from None
        self.url = url
        # Until Python 3.12, all engines would wait for one's `cached_property`.
        self._api: Any = None
        self._reached: str | None = None
        self._connecting = threading.Lock()
        self.health = Health(url, lambda: connection.probe(url, self._address()))

    @property
    def api(self) -> Any:
        """The low-level client, for this package alone. Use it inside `doing`."""
        with self._connecting:
            # A tunnel that has ended is opened anew, at another address.
            if (address := self._address()) != self._reached:
                self._api = connection.connect(self.url, address, self.health)
                self._reached = address
            return self._api

    def hang_up(self) -> None:
        """Connect anew for the next request."""
        self._reached = None

    def _address(self) -> str:
        return tunnel.open_to(self.url) if self.url.startswith("ssh://") else self.url

    @cached_property
    def kind(self) -> str:
        with self.doing("reach the engine"):
            return PODMAN if self.api.podman_version else DOCKER

    @property
    def can_deadlock(self) -> bool:
        """Say whether this is Docker 20.10, which `network_turns` tells of."""
        return self.kind == DOCKER and self.api.api_version == "1.41"

    @cached_property
    def info(self) -> EngineInfo:
        return EngineInfo.of(self.raw_info())

    @property
    def has_local_address(self) -> bool:
        return self.url.startswith(("unix://", "npipe://"))

    @contextlib.contextmanager
    def doing(self, action: str) -> Iterator[None]:
        """Turn whatever goes wrong in talking to the engine into an EngineError."""
        try:
            yield
        except APIError as error:
            raise Refused(failure(action, str(error.explanation)), error.status_code) from None
        except (DockerException, HTTPError, OSError) as error:
            raise Unanswered(
                f"cannot {action}: the engine at {self.url} does not answer ({_root_cause(error)})."
            ) from None

    def ping(self) -> None:
        with self.doing("reach the engine"):
            self.api.ping()

    def require_working(self) -> None:
        """Raise `Wedged` if the engine is, which a ping does not tell."""
        self.networks(ID)
        self.architecture()

    def version(self) -> str:
        """Docker's is a bare number."""
        number = self.info.version
        return number if self.kind == DOCKER else f"{self.kind} {number}"

    def architecture(self) -> str:
        with self.doing("ask about the engine"):
            return str(self.api.version()["Arch"])

    def manages_firewall(self) -> bool:
        """Say whether the engine lets its networks' packets through this machine's firewall."""
        own = self.url.startswith(f"unix://{RUN}/")
        return self.info.rootless or not (own or self.kind == PODMAN)

    def podman_ids(self) -> int:
        """Return how many user and group ids a rootless Podman has for its containers."""
        maps = self._podman_host["idMappings"]
        return min(sum(span["size"] for span in maps[key] or ()) for key in ("uidmap", "gidmap"))

    @cached_property
    def _podman_host(self) -> dict[str, Any]:
        with self.doing("ask about the engine"):
            return dict(self._ask_podman("GET", "info").json()["host"])

    def image(self, name: str) -> dict[str, Any] | None:
        """Return what the engine says of an image, if it has it."""
        with self.doing("look for an image"), contextlib.suppress(NotFound):
            return dict(self.api.inspect_image(name))
        return None

    def raw_info(self) -> dict[str, Any]:
        with self.doing("ask about the engine"):
            return dict(self.api.info())

    def containers(self, label: str) -> list[Resource]:
        """List the containers, running or not, that have a label: `key` or `key=value`."""
        with self.doing("list containers"):
            found = self.api.containers(all=True, filters={"label": label})
        return [
            Resource(item["Id"], item["Labels"], item["State"], item["ImageID"]) for item in found
        ]

    def networks(self, label: str) -> list[Resource]:
        with self.doing("list networks"):
            found = self.api.networks(filters={"label": label})
        return [Resource(network["Id"], network["Labels"]) for network in found]

    def volumes(self, label: str) -> list[Resource]:
        with self.doing("list volumes"):
            found = self.api.volumes(filters={"label": label})["Volumes"] or []
        return [Resource(volume["Name"], volume["Labels"]) for volume in found]

    def create_network(self, name: str, subnet: str, labels: Mapping[str, str]) -> None:
        try:
            with self.doing("create the cluster's network"):
                if self.kind == PODMAN:
                    # Asked as Docker is, it gives the bridge an address, with a name server on it.
                    network = {"name": name, "driver": "bridge", "internal": True}
                    network |= {"subnets": [{"subnet": subnet}], "labels": dict(labels)}
                    self._ask_podman("POST", "networks/create", json=network)
                    return
                self.api.create_network(
                    name,
                    driver="bridge",
                    internal=True,
                    options=dict(NETWORK_OPTIONS),
                    ipam={"Config": [{"Subnet": subnet}]},
                    labels=dict(labels),
                )
        except Refused as error:
            if any(words in str(error).lower() for words in _SUBNET_TAKEN):
                raise SubnetTaken(str(error), error.status) from None
            raise

    def _ask_podman(self, method: str, path: str, **options: Any) -> Any:
        """Make a request of Podman's own API."""
        url = f"{self.api.base_url}/v{self.api.podman_version}/libpod/{path}"
        reply = self.api.request(method, url, timeout=self.api.timeout, **options)
        self.api._raise_for_status(reply)
        return reply

    def create_volume(self, name: str, labels: Mapping[str, str], at: str | None = None) -> None:
        """With `at`, it is that folder of the engine's machine, which stays when it goes."""
        options = {"type": "none", "o": "bind", "device": at} if at else None
        with self.doing("create a volume"):
            self.api.create_volume(name, driver_opts=options, labels=dict(labels))

    def create_container(self, name: str, container: Container) -> str:
        """Create a container with its files in it, and return its id."""
        config = self._fitted(container)
        try:
            with settings.turn_to_create(config), self.doing(f"create the container {name}"):
                created = str(self.api.create_container_from_config(config, name)["Id"])
        except Refused as error:
            # Podman calls that an error of its own.
            if "is already in use" in str(error):
                error.status = HTTPStatus.CONFLICT
            raise
        if container.files:
            self.put_files(created, container.files)
        return created

    def _fitted(self, container: Container) -> dict[str, Any]:
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        if 0 < most < container.open_files and self.has_local_address and self.info.rootless:
            # Only root can raise a limit.
            container = replace(container, open_files=most)
        config = settings.for_docker(container)
        if container.network == "none" and self.can_deadlock:
            # It gets a loopback all the same, but nothing in /etc/hosts.
            config["NetworkDisabled"] = True
        if (container.binds or container.unconfined) and self.info.selinux:
            # The other way would be to relabel the user's files.
            config["HostConfig"]["SecurityOpt"].append("label=disable")
        if self.kind == PODMAN:
            controllers = self._podman_host["cgroupControllers"] or ()
            settings.fit_to_podman(config, container, self.info.rootless, controllers)
        return config

    def control(self, action: str, container: str) -> None:
        """Apply `start`, `kill`, `pause` or `unpause` to a container."""
        with self.doing(f"{action} a container"):
            if action != "kill":
                getattr(self.api, action)(container)
                return
            found = self.api.inspect_container(container)
            with self._turn_to_leave(found):
                if not self._stopped_itself(found):
                    self.api.kill(container)

    def _turn_to_leave(self, found: Mapping[str, Any]) -> contextlib.AbstractContextManager[None]:
        if not _own_network(found):
            return contextlib.nullcontext()
        return network_turns.turn(found["Config"]["Labels"][ID], self.health)

    def _stopped_itself(self, found: Mapping[str, Any]) -> bool:
        """Let a container with cgroups kill its own processes, as it must thaw the frozen ones."""
        if asked := settings.OWN_CGROUPS in found["Config"]["Labels"] and found["State"]["Running"]:
            self.api.stop(found["Id"], timeout=10)
        return bool(asked)

    def remove_container(self, container: str) -> None:
        with self.doing("remove a container"), contextlib.suppress(NotFound):
            found = self.api.inspect_container(container)
            if network := _own_network(found):
                # The removal is slow, and needs no turn once this is done.
                with self._turn_to_leave(found), contextlib.suppress(APIError):
                    self.api.disconnect_container_from_network(container, network, force=True)
            self._stopped_itself(found)
            self.api.remove_container(container, force=True)

    def remove_network(self, network: str) -> None:
        with self.doing("remove a network"), contextlib.suppress(NotFound):
            self.api.remove_network(network)

    def remove_volume(self, volume: str) -> None:
        with self.doing("remove a volume"), contextlib.suppress(NotFound):
            self.api.remove_volume(volume)

    @contextlib.contextmanager
    def temporary(self, name: str, container: Container) -> Iterator[None]:
        """Create a container for a block, in place of any that a killed process left."""
        self.remove_container(name)
        try:
            self.create_container(name, container)
            yield
        finally:
            self.remove_container(name)

    def run(self, stem: str, container: Container) -> str:
        """Run a container to its end, remove it, and return the last lines that it printed."""
        name = f"{stem}.{secrets.token_hex(6)}"
        self.launch(name, container)
        return self.finish(name, container)

    def launch(self, name: str, container: Container) -> None:
        """Do the first half of `run`: create the container and start it."""
        try:
            self.control("start", self.create_container(name, container))
        except BaseException:
            self.remove_container(name)
            raise

    def finish(self, name: str, container: Container) -> str:
        """Do the rest of `run`."""
        try:
            with self.doing("wait for a container"):
                status = self.api.wait(name, timeout=300)["StatusCode"]
            printed = self.output(name, lines=100)
        finally:
            self.remove_container(name)
        if status:
            raise CommandError(status, f"{' '.join(container.command)} in {name}", printed)
        return printed

    def output(self, container: str, lines: int = 20) -> str:
        """Return the last lines that a container's start-up printed."""
        with self.doing("read a container's output"):
            return bytes(self.api.logs(container, tail=lines)).decode(errors="replace")

    def put_files(self, container: str, files: Mapping[str, File]) -> None:
        """Write files at absolute paths in a container, running or not."""
        self.unpack(container, "/", pack(files))

    def unpack(self, container: str, folder: str, archive: bytes) -> None:
        with self.doing("copy files into a container"):
            self.api.put_archive(container, folder, archive)

    def get_files(self, container: str, path: str) -> dict[str, bytes]:
        """Read a file or folder from a container, running or not. A missing one gives nothing.

        The names are relative to the folder that holds `path`. What others cannot read there is
        `Private`.
        """
        with self.doing("copy files out of a container"):
            try:
                data = b"".join(self.api.get_archive(container, path)[0])
            except NotFound:
                return {}
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            files = {each: archive.extractfile(each) for each in archive if each.isfile()}
            return {e.name: private.marked(f.read(), e.mode) for e, f in files.items() if f}

    def save_images(self, names: Sequence[str]) -> Iterator[bytes]:
        """Yield one archive of several images, with each layer once."""
        with self.doing("save images"):
            url = self.api._url("/images/get")
            reply = self.api._get(url, params={"names": names}, stream=True)
            self.api._raise_for_status(reply)
            yield from reply.iter_content(1 << 20)

    def exec_socket(self, container: str, argv: Sequence[str]) -> ExecSocket:
        """Start a program as root, and return its standard input and output."""
        with self.doing("start a program in a container"):
            created = self.api.exec_create(container, list(argv), stdin=True)
            return ExecSocket(self.api.exec_start(created["Id"], socket=True), self.health)


def _own_network(found: Mapping[str, Any]) -> str | None:
    """Return the cluster's network that a container is on, unless it is Swarm's to look after."""
    labels = found["Config"]["Labels"] or {}
    if ID not in labels or ENGINES in labels:
        return None
    networks = found["NetworkSettings"]["Networks"] or ()
    return next((name for name in networks if name not in ("none", "host")), None)


def failure(action: str, reason: str) -> str:
    """Word an engine's refusal, with the way out of those that have a known one."""
    text = f"cannot {action}: {reason.strip()}"
    if DISK_FULL in reason.lower():
        return f"{text}\nThe engine's disk is full. `slurmbed engine prune` removes old images."
    return text


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return str(error) or type(error).__name__
