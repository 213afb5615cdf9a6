"""The phrases by which slurmbed knows Slurm's messages.

Each is tested against lines recorded from the built-in releases: see tests/messages.
"""

import enum
import re


@enum.unique
class Phrase(enum.Enum):
    """The value is a regular expression. A member is compiled when it is first used."""

    def search(self, text: str) -> re.Match[str] | None:
        return re.search(self.value, text)

    def remove(self, text: str) -> str:
        return re.sub(self.value, "", text)

    # A daemon's start.
    CONTROLLER_RUNS = r"Running as .* controller"
    NO_DATABASE_SERVER = r"mysql_real_connect failed"
    AWAITS_FILE = r"retrying in 1sec"
    WRONG_MODE = r"should be 600"
    NO_SUCH_PLUGIN = r"find the specified plugin"
    MISSES_DATABASE = r"(?i)slurmdbd|accounting|database"
    LUA_ERROR = r"([\w./-]+\.lua):(\d+):"
    RESUME_FAILED = r"(?i)(?:resumeprog\w*|power_save: program) exit status (?:of )?(\d+)"

    # A submission.
    COMMAND_PREFIX = (
        r"^((sbatch|salloc|srun|scontrol): )?(error: )?(lua: )?(Batch job submission failed: "
        r"|Job submit/allocate failed: |Unable to allocate resources: )?"
    )
    SUBMITTED = r"(?m)^(?:Submitted batch job |(?=\d+(?:;\S+)?$))(\d+).*"
    ALLOCATED = r"_slurm_rpc_allocate_resources:? JobId=(\d+)"
    SCHEDULER_PASS = r"Running job scheduler"
    RETRYING = r"retrying"
    NO_ANSWER = (
        r"Unable to contact slurm|Zero Bytes were|Socket timed out|Resource temporarily unavailable"
    )
    BAD_USAGE = (
        r"unrecognized option|invalid option|is ambiguous|requires an argument|Unable to open file"
        r"|does not look like a batch|Invalid (--|numeric value)|Update of this parameter is not"
        r"|Invalid input|No command given"
    )
    REFUSED = r"submission failed|to allocate resources|submit/allocate|cli_filter"
    # Slurm itself has a reason for each refusal of its own.
    NO_REASON = r"Unspecified error|Unknown error|cli_filter plugin terminated with error"
    NO_ROOM = r"Memory specification|node configuration is not available"
    # In a refusal, or as the reason of a pending job.
    OVER_LIMIT = r"accounting/QOS policy|(QOS|Assoc)(Max|Min|Grp)|Partition(Node|Time)Limit"
    UNDER_QOS_MINIMUM = r"QOSMin"
    OUT_OF_MEMORY = r"OUT_OF_MEMORY|Killed|oom"

    # sacctmgr exits with 1 after these, though the database is as it was asked to be.
    NOTHING_TO_DO = r"Nothing new added|lready exist|Nothing modified"


# The ESLURM_ codes that a site's script commonly returns, and what the user then reads.
ERROR_TEXTS = {
    "ACCESS_DENIED": "permission denied",
    "ACCOUNTING_POLICY": "accounting/QOS policy",
    "INVALID_ACCOUNT": "Invalid account",
    "INVALID_GRES": "Invalid generic resource",
    "INVALID_LICENSES": "Invalid license",
    "INVALID_NODE_COUNT": "Node count specification",
    "INVALID_PARTITION_NAME": "Invalid partition",
    "INVALID_QOS": "Invalid qos",
    "INVALID_TIME_LIMIT": "time limit is invalid",
    "JOB_MISSING_SIZE_SPECIFICATION": "size specification",
    "MISSING_TIME_LIMIT": "Time limit specification",
}
