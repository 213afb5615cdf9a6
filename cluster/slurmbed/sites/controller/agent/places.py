"""The host name, ports and paths that the agent and the overrides of slurm.conf agree on."""

from pathlib import Path

from slurmbed_images.protocol import CONF_DIR

HOST = "lone"
CONTROLLER_PORT, DATABASE_PORT = 6817, 6819

SLURM_CONF, DATABASE_CONF = Path(CONF_DIR, "slurm.conf"), Path(CONF_DIR, "slurmdbd.conf")
# slurm.conf without its nodes, which every command would take long to read.
CLIENT_CONF = Path(CONF_DIR, "client.conf")

HOME = Path("/var/lib/agent")
# Where watch.lua finds the site's scripts, and where it writes.
SITE_LUA, LUA_NOTES = HOME / "lua", HOME / "notes"
# While this exists, watch.lua lets every submission pass.
UNFILTERED = HOME / "unfiltered"
DATABASE_RUN = Path("/run/mysqld")

# A tmpfs, for the state that daemons save again and again.
MEMORY = Path("/var/lib/memory")
STATE = MEMORY / "state"
SCHEDULER_LOG, COMPLETIONS = STATE / "sched.log", STATE / "ended"


def log(program: str) -> Path:
    return HOME / f"{program}.out"
