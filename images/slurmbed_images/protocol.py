"""What Python and the hosts' scripts agree on: paths, variables, scripts, marker files and pipes.

docs/architecture.md draws it, and a test holds the scripts in top/host to it.
"""

from enum import IntEnum, StrEnum
from typing import Literal, NamedTuple

CONF_DIR = "/etc/slurm"
SPOOL = "/var/spool/slurmd"
# On a carrier, each light node's root is a folder in this one.
ROOTS = "/slurmbed-nodes"
HOMES = "/home"
LIB = "/usr/lib/slurmbed"
BRIDGE, NOTIFIER = f"{LIB}/libslurmbed.so", f"{LIB}/slurm_notifier.so"
TINI, PYTHON, BASH = f"{LIB}/bin/tini", f"{LIB}/bin/python3", f"{LIB}/bin/bash"
IP, MARIADB, MARIADB_CONF = f"{LIB}/bin/ip", f"{LIB}/bin/mariadb", f"{LIB}/mariadb.cnf"
HOST_FUNCTIONS, DAEMON_SCRIPTS = f"{LIB}/host.sh", f"{LIB}/daemons"
# For LD_PRELOAD.
FAKETIME, CLOCK = f"{LIB}/libfaketimeMT.so.1", f"{LIB}/libslurmbed-clock.so"
LIGHT, COMMANDS = f"{LIB}/libslurmbed-light.so", f"{LIB}/libslurmbed-commands.so"
ASSOCIATION = f"{LIB}/libslurmbed-association.so"
# What the image's build found out about its Slurm.
FACTS = f"{LIB}/build.json"
SHARED = "/var/lib/slurmbed"
# Each host's own files of slurmbed's. A controller has the spec there.
OWN = "/etc/slurmbed"
MANIFEST = f"{OWN}/cluster.json"
# The founder's is the whole cluster's, and moves to `Shared.ARCHIVE`. A later host has its own.
ARCHIVE = f"{OWN}/files.tar"
# What slurmd is to find on its host: see preload/hardware.c.
HARDWARE = f"{OWN}/hardware"
# Over several engines: what a gateway reads, and where the founder has the shared folders' files.
GATEWAY_SETTINGS, STAGED = f"{OWN}/gateway.json", f"{OWN}/staged"


class Variable(StrEnum):
    """A host's part of the plan, in its container's environment. Lists are separated by spaces."""

    DAEMONS = "SLURMBED_DAEMONS"  # The scripts in daemons/ that start with the host.
    PARTS = "SLURMBED_PARTS"  # The folders of the archive that hold the host's files.
    FILE = "SLURMBED_FILE_"  # Only for `pack-files`. With a number: "MODE UID NAME", then the text.
    FOUNDER = "SLURMBED_FOUNDER"  # All hosts. The one that has this makes the keys and pipes.
    PORT = "SLURMBED_PORT"  # That of the host's slurmctld or slurmdbd.
    SLURMCTLD_AFTER = "SLURMBED_SLURMCTLD_AFTER"  # The services that slurmctld waits for.
    CONF_SERVER = "SLURMBED_CONF_SERVER"  # Where slurmd or sackd fetches slurm.conf.
    NAME_SERVER = "SLURMBED_NAME_SERVER"  # The address of the one that the host asks.
    REREADS = "SLURMBED_REREADS"  # Set if slurmd takes a reconfigure without starting anew.
    CLOUD = "SLURMBED_CLOUD"  # Set if the host first starts when Slurm resumes its node.
    JOINING = "SLURMBED_JOINING"  # The dynamic nodes, for which the founder's survey waits.
    DYNAMIC = "SLURMBED_DYNAMIC"  # What a dynamic node says of itself, as on a NodeName line.
    DEVICES = "SLURMBED_DEVICES"  # The device files to make up.
    CGROUPS = "SLURMBED_CGROUPS"  # Set if the host manages its own cgroups.
    MOUNTS = "SLURMBED_MOUNTS"  # The arguments of `give-mounts`, for which each start waits.
    SLURM_KEY = "SLURMBED_SLURM_KEY"  # Set if the cluster's key is for auth/slurm.
    FOLDERS = "SLURMBED_FOLDERS"  # The shared folders that the founder opens to all users.
    GATEWAY = "SLURMBED_GATEWAY"  # Set if the shared folders come from the engine's gateway.
    BLOCKS = "SLURMBED_BLOCKS"  # CARRIER=SUBNET for each carrier, which has its first address.
    CARRIES = "SLURMBED_CARRIES"  # A carrier's address as a number, and then its light nodes.
    CARRIER = "SLURMBED_CARRIER"  # The carrier sets this, to its name, for a light node's scripts.
    TMPFS = "SLURMBED_TMPFS"  # Slurm's TmpFS, of which each of a carrier's nodes gets its own.
    REST_PORT = "SLURMBED_REST_PORT"
    REST_PLUGINS = "SLURMBED_REST_PLUGINS"
    JWT_KEY = "SLURMBED_JWT_KEY"  # Where the founder is to make one.
    SUBSCRIBER = "SLURMBED_SUBSCRIBER"  # PORT:AUTH for each built-in subscriber.


class Shared(StrEnum):
    """What lies on the volume that all hosts of one engine mount."""

    UP = f"{SHARED}/up"  # An empty file for each `Service` that has started.
    HOSTS = f"{SHARED}/hosts"  # A folder for each host: see `daemon_file`.
    REQUESTS = f"{SHARED}/requests"  # A pipe for each host, which `everywhere` writes to.
    ETC = f"{SHARED}/etc"  # passwd, group, hosts and authorized_keys, for every host.
    ARCHIVE = f"{SHARED}/files.tar"  # The files that the hosts boot with. Only root can read it.
    KEYS = f"{SHARED}/keys"
    SSH = f"{SHARED}/ssh"  # With the feature ssh: known_hosts, and a key for each account.
    STATE = f"{SHARED}/state"  # Slurm's StateSaveLocation.
    DATABASE = f"{SHARED}/database"
    POWER = f"{SHARED}/power"  # What Slurm's power programs ask of each node.
    HALTED = f"{SHARED}/halted"  # "exited" or "paused", for each light node that does not run.
    BASELINE = f"{SHARED}/baseline"  # What `survey` printed at the boot.
    RECONFIGURED = f"{SHARED}/reconfigured"  # As old as the last reconfigure.
    TRACE = f"{SHARED}/trace.jsonl"
    RECORD = f"{SHARED}/record.json"
    PUBLISHED = f"{SHARED}/published.json"
    LOCK = f"{SHARED}/lock"
    GATEWAY = f"{SHARED}/gateway"  # The socket at which a host asks for the shared folders.
    MOUNTS = f"{SHARED}/mounts"  # With "-HOST", the socket at which that awaits its mounter.


class Service(StrEnum):
    """The markers in `Shared.UP`."""

    CLUSTER = "cluster"  # The pipes, the folders and the munge key are there.
    LOGINS = "logins"  # So are the ssh keys and the homes.
    SLURMDBD = "slurmdbd"  # It serves, and has what slurmctld needs to start.
    SLURMCTLD = "slurmctld"
    ACCOUNTING = "accounting"  # The database has all that the spec asks for.
    BASELINE = "baseline"
    SLURMRESTD = "slurmrestd"
    DNSMASQ = "dnsmasq"
    # These are announced for each host that runs one.
    CARRIER = "carrier"  # The slurmd of all its nodes have started.
    SSHD = "sshd"
    SACKD = "sackd"
    SUBSCRIBER = "subscriber"

    def on(self, host: str) -> str:
        return f"{self}.{host}"


class Script(StrEnum):
    """The scripts that Python or Slurm starts. Each says at its top what it takes and prints."""

    BOOT_STATUS = f"{LIB}/boot-status"
    PACK_FILES = f"{LIB}/pack-files"
    SEED = f"{LIB}/seed"
    SSH_SERVER = f"{LIB}/ssh-server"
    SESSION = f"{LIB}/session"
    WRAPPED = f"{LIB}/wrapped"
    EVERYWHERE = f"{LIB}/everywhere"
    REPLACE = f"{LIB}/replace"
    READ_FILES = f"{LIB}/read-files"
    ADD_TO_TRACE = f"{LIB}/add-to-trace"
    PREP = f"{LIB}/prep"
    GIVE_MOUNTS = f"{LIB}/give-mounts"

    DELIVER = f"{LIB}/deliver"
    RECONFIGURE = f"{LIB}/reconfigure"
    CREDENTIAL = f"{LIB}/credential"
    AWAIT_CONFIG = f"{LIB}/await-config"
    UNREACHABLE = f"{LIB}/unreachable"
    REVIVE = f"{LIB}/revive"
    WHICH_FILE = f"{LIB}/which-file"
    ADMIT_HOST = f"{LIB}/admit-host"
    CHECK_PLUGINS = f"{LIB}/check-plugins"

    SWITCH = f"{LIB}/light/switch"
    RESUME = f"{LIB}/power/resume"
    SUSPEND = f"{LIB}/power/suspend"
    RESUME_FAIL = f"{LIB}/power/resume-fail"
    POWER_REQUESTS = f"{LIB}/power/requests"

    END_JOBS = f"{LIB}/end-jobs"
    SWEEP = f"{LIB}/sweep"
    SURVEY = f"{LIB}/survey"
    AWAIT_RECORDS = f"{LIB}/await-records"
    DATABASE_COPY = f"{LIB}/database-copy"

    DAEMON = f"{LIB}/faults/daemon"
    CLOCK = f"{LIB}/faults/clock"
    FIREWALL = f"{LIB}/faults/firewall"
    HANG_FILES = f"{LIB}/faults/hang-files"
    MUNGE_KEY = f"{LIB}/faults/munge-key"
    NODE_WORK = f"{LIB}/faults/node-work"
    SPOOL = f"{LIB}/faults/spool"
    UID = f"{LIB}/faults/uid"
    WAKE = f"{LIB}/faults/wake"


class Reconfigured(IntEnum):
    """The exit statuses of `Script.RECONFIGURE` that are its own."""

    NO_CONTROLLER = 3
    CONTROLLER_DIED = 4


# The line in a daemon's output before each start.
NEW_START = "slurmbed: a new start"


def daemon_file(host: str, daemon: str, kind: Literal["pid", "exit", "out", "log"]) -> str:
    """Return where a daemon's pid, exit status (once it has one), output or own log lies."""
    return f"{Shared.HOSTS}/{host}/{daemon}.{kind}"


def firewall_file(host: str) -> str:
    return f"{Shared.HOSTS}/{host}/firewall.nft"


def stale_file(host: str) -> str:
    """Return the file that is as old as the last publish that a host missed."""
    return f"{Shared.HOSTS}/{host}/stale"


class Reply(NamedTuple):
    """One host's answer to `Script.EVERYWHERE`."""

    status: int
    output: str


def read_replies(printed: str) -> dict[str, Reply]:
    """Read each host's name, status and output, which a NUL ends."""
    fields = printed.split("\0")[:-1]
    return {
        host: Reply(int(status), output)
        for host, status, output in zip(fields[::3], fields[1::3], fields[2::3], strict=True)
    }
