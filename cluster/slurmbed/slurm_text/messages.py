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

    # Any complaint: its level and text, and what in that only Slurm's authors need.
    COMPLAINT = r"\b(fatal|error|warning): +(.*\S)"
    INTERNALS = r"^_?[a-z]+(_[a-z0-9]+)+: | in file \S+ line \d+"
    # What any first start in a container logs.
    NOISE = (
        r"(Could not open|No) [\w ]*state file|Trying backup .*state save file|High latency"
        r"|Configured MailProg is invalid|pam_slurm_adopt|default partition not set|mpi/pmix"
        r"|mysql_real_connect|Core limit is only|cgroup/v1 plugin is deprecated"
    )
    # What slurmctld says until it has first saved its state.
    NO_SAVED_STATE = (
        r"error: Could not open \w+ state file \S+: No such file"
        r"|error: NOTE: Trying backup state save file|No job state file \S+ found"
    )
    # Said better elsewhere, or a scale model's own doing: few nodes run, and accounts come late.
    OF_SCALE = (
        r"Invalid hostnames in|lookup failure|invalid node spec|No association for|state to INVAL"
        r"|Resource spec:|_node_registration"
    )
    # It follows the message that has the reason.
    SUMMARY = (
        r"Unable to process|^cannot (create|find) .* (context|plugin)|[Ff]ailed to initialize"
        r"|Could not open/read/parse|error opening/reading|Unable to establish|something wrong with"
    )
    NOT_CARRIED_OUT = (
        r"(?i)defunct|obsolete|removed|invalid|ignor|\bbad\b|not exist|unknown|reset|permitted"
        r"|can ?not (find|have)|\.lua:\d+"
    )
    # One setting gave way to another, as the site may have meant.
    OVERRIDDEN = r"ignored, since|Ignoring \w+ since|^Both |more than once|^WARNING"

    # A daemon's start.
    CONTROLLER_RUNS = r"Running as .* controller"
    NO_DATABASE_SERVER = r"mysql_real_connect failed"
    AWAITS_FILE = r"retrying in 1sec"
    WRONG_MODE = r"should be 600"
    NO_CLUSTER_NAME = r"ClusterName needs"
    NO_CONTROLLER = r"No SlurmctldHost"
    MISSES_DATABASE = r"(?i)slurmdbd|accounting|database"

    # Keys, plugins and values.
    CONF_REFUSED = r"Unable to process configuration file"
    PARSE_ERROR = r'(?:Parse error|"Include" failed) in file (\S+) line (\d+)(?:: "(.*))?'
    INCLUDE_GLOB = r"glob parsing"
    UNKNOWN_KEY = r"unrecognized key: (\S+)"
    GONE = r"defunct|obsolete|removed|no longer"
    # It is of an item in the list of this key, not of the key.
    OF_ITEM = r'The \w+ option "'
    RENAMED = r"renamed|replaced|has moved"
    REPEATED = r"more than once"
    NO_SUCH_PLUGIN = r"find the specified plugin"
    BAD_PLUGIN = r"(?:plugin name|plugin|context) for (\w+)/([\w/]+)|only permitted in"
    REFUSED_WORD = r"(?i)(?:bad|invalid|unrecognized).*: (\w+)$"
    BAD_ITEM = r"Bad \w+:|invalid:"
    NEEDS_ITEM = r"(\w+)=\w+ requires (\w+) too"
    NEEDS_OTHER = r"(?i)require[sd]|must be used with|needs to be"
    ALLOW_AND_DENY = r"Both Allow\w+ and Deny"
    EXCLUSIVE = r"mutually exclusive|incompatible|combin"
    OUT_OF_BOUNDS = r"at least|too high|greater than|can ?not exceed|less than|out of range"
    ZERO = r"cannot be zero|=0(,| is invalid)"
    NOT_A_NUMBER = r"not a valid number"
    NOT_A_BOOLEAN = r"not a valid option"
    BAD_TIME = r"Bad value .*(Time|HalfLife|MaxAge|CalcPeriod)\b"
    BAD_LEVEL = r"Invalid \w*Debug\b"
    BAD_STATE = r"(?i)(invalid|bad).* state"
    BAD_PORT = r"Invalid \w*Port\b"
    BAD_LICENSES = r"configured licenses"
    BAD_OVERSUBSCRIBE = r"for OverSubscribe"
    BAD_ENFORCE_LIMITS = r"Bad EnforcePartLimits"
    PREEMPT_MISMATCH = r"PreemptType and PreemptMode"
    GANG_IN_PARTITION = r"cluster-wide option"
    NOT_FOR_LINEAR = r"for select/linear"
    NO_POWER_PROGRAM = r"power_save module disabled"
    KEY_INSECURE = r"key file is insecure"
    KEY_MISSING = r"auth/\w+: (cannot stat|Could not load key file)"
    OF_JWT = r"auth/jwt: "
    OF_SLURM_AUTH = r"auth/slurm: "
    OF_SPANK = r"spank"
    OF_JOB_SUBMIT = r"job_submit"
    OF_CLI_FILTER = r"cli_filter"
    CLI_FILTER_NOT_LOADED = r"cannot create cli_filter context"
    OF_BURST_BUFFER = r"burst_buffer"

    # Nodes, partitions and switches.
    UNKNOWN_NODE = r"node names in partition|invalid node specified|lookup failure"
    BAD_NODE_NAME = r"Duplicated Node|NodeName list"
    DUPLICATE = r"Duplicated Node|duplicate entry"
    DUPLICATE_PARTITION = r"duplicate entry for partition"
    UNEQUAL_COUNTS = r"count must equal"
    BAD_CPUS = r"NodeNames=\S+ (CPUs|Procs|Sockets|Cores|Threads)"
    BAD_MEMORY_RESERVE = r"MemSpecLimit=\d+ is invalid"
    # The reason of a node that slurmctld itself set down.
    NOT_RESPONDING = r"Not responding"
    UNKNOWN_GROUP = r"Could not find configured group"
    OF_GRES = r"(?i)\bgres\b"
    BAD_GRES = r"gres\.conf record|Invalid GRES"
    GPU_WITHOUT_FILE = r"file-less"
    BAD_TOPOLOGY = r"topology\.(conf|yaml)|TOPOLOGY|No (switches|blocks) configured|lack access"
    NODE_WITHOUT_SWITCH = r"lack access"
    UNKNOWN_NODE_AT_SWITCH = r"Invalid hostnames in"
    UNKNOWN_SWITCH = r"invalid child"
    EMPTY_SWITCH = r"^switch \S+ has"

    # Accounting.
    NEEDS_DATABASE = r"slurmdbd is required|used with SlurmDBD|not have AccountingStorageEnforce"
    NOT_STORED = r"but not stored|not to be stored"
    OF_TRACKED_TRES = r"run with TRES|TRES type"
    UNKNOWN_TRES = r"not a configured TRES type|failed to parse tres weights"
    UNKNOWN_QOS = r"(?i)invalid [\w/]*qos"
    UNKNOWN_ACCOUNT = r"association for account"

    # A site's scripts.
    LUA_ERROR = r"([\w./-]+\.lua):(\d+):"
    # Any failure of a script, with or without a line: its path, and what Lua or Slurm says.
    SCRIPT_FAILED = r"/lua: (\S+\.lua): (.*)"
    # The place of an error inside one of the functions that Slurm gives a script to log with.
    IN_LOG_FUNCTION = r'\[string "slurm\.(user_msg|error|log \(\d).*?"\]:\d+: '
    # What a script logs or causes, and a failed call of it, which the next line tells of again.
    OF_SCRIPT = r"(?<!\S)lua: |_set_job_field: |: lua_pcall\("
    JOB_SUBMIT_FAILED = r"job_submit\.lua:[\d ]"
    CLI_FILTER_FAILED = r"cli_filter\.lua"
    TASK_PROLOG_FAILED = r"(?i)task.?prolog"
    TASK_EPILOG_FAILED = r"(?i)task.?epilog"
    CONTROLLER_PROLOG_FAILED = r"(?i)prolog_?slurmctld"
    CONTROLLER_EPILOG_FAILED = r"(?i)epilog_?slurmctld"
    PROLOG_FAILED = r"(?i)(?<!task.)\bprolog (error|fail|launch fail)"
    EPILOG_FAILED = r"(?i)(?<!task.)\bepilog (error|fail)"
    HEALTH_CHECK_FAILED = r"(?i)health_?check(?!NodeState|Interval|Timeout)"
    RESUME_FAILED = r"(?i)(?:resumeprog\w*|power_save: program) exit status (?:of )?(\d+)"

    # A submission.
    COMMAND_PREFIX = (
        r"^((sbatch|salloc|srun|scontrol): )?(error: )?(lua: )?(Batch job submission failed: "
        r"|Job submit/allocate failed: |Unable to allocate resources: )?"
    )
    SUBMITTED = r"(?m)^(?:Submitted batch job |(?=\d+(?:;\S+)?$))(\d+).*"
    ALLOCATED = r"_slurm_rpc_allocate_resources:? JobId=(\d+)"
    SCHEDULER_PASS = r"Running job scheduler"
    NO_ANSWER = (
        r"Unable to contact slurm|Zero Bytes were|Socket timed out|Resource temporarily unavailable"
        r"|the DB index is being set"
    )
    UNKNOWN_JOB = r"Invalid job id"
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
    OUT_OF_MEMORY = r"OUT_OF_MEMORY|Killed|oom[-_]kill"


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
