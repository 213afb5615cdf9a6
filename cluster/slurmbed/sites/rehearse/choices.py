"""The values that every supported release takes, for keys whose refusal does not list them."""

_LIMITS = "ALL NONE AS CORE CPU DATA FSIZE MEMLOCK NOFILE NPROC RSS STACK"
_GOVERNORS = "Conservative OnDemand Performance PowerSave SchedUtil UserSpace"
_CHOICES = {
    "accountingstorageenforce": "associations limits nojobs nosteps qos safe wckeys all",
    "accountingstoreflags": "job_comment job_env job_script",
    "cpubind": "none socket ldom core thread",
    "cpufreqdef": _GOVERNORS,
    "cpufreqgovernors": _GOVERNORS,
    "healthchecknodestate": "ALLOC ANY CYCLE IDLE MIXED",
    "preemptmode": "OFF CANCEL REQUEUE SUSPEND GANG",
    "priorityusageresetperiod": "NONE NOW DAILY WEEKLY MONTHLY QUARTERLY YEARLY",
    "prologflags": "Alloc Contain DeferBatch NoHold Serial X11",
    "propagateresourcelimits": _LIMITS,
    "propagateresourcelimitsexcept": _LIMITS,
    "reconfigflags": "KeepPartInfo KeepPartState",
    "selecttypeparameters": (
        "CR_CPU CR_CPU_Memory CR_Core CR_Core_Memory CR_Socket CR_Socket_Memory CR_Memory"
    ),
    "taskpluginparam": "None Sockets Cores Threads Verbose",
}
CHOICES = {key: values.split() for key, values in _CHOICES.items()}
