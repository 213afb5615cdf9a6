"""The keys and values that Slurm takes or once took, where its messages do not name them."""

_LIMITS = "ALL NONE AS CORE CPU DATA FSIZE MEMLOCK NOFILE NPROC RSS STACK"
_GOVERNORS = "Conservative OnDemand Performance PowerSave SchedUtil UserSpace"
# The values that every supported release takes.
CHOICES = {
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

# The keys that restrict, limit, check or record what users do. No fix is to go without one.
POLICY = (
    r"(allow|deny|constrain|max|min|enforce|accounting|priority|preempt|mcs|auth|cred|tls)\w*"
    r"|\w*(prolog|epilog|healthcheck|plugins|qos)\w*"
    r"|privatedata|allocnodes|rootonly|reqresv|disablerootjobs|exclusiveuser|usepam|taskplugin"
    r"|proctracktype|jobacctgather\w+|jobcontainertype|namespacetype|plugstackconfig|required"
    r"|tresbillingweights|overtimelimit|propagateresourcelimits\w*|licenses"
)

# A key that has another name now, and the same values.
RENAMED = {
    "defaultstoragetype": "AccountingStorageType",
    "defaultstoragehost": "AccountingStorageHost",
    "defaultstorageport": "AccountingStoragePort",
    "defaultstoragepass": "AccountingStoragePass",
    "sbcastparameters": "BcastParameters",
    "jobcontainertype": "NamespaceType",
    "acctgatherinfinibandtype": "AcctGatherInterconnectType",
}
# A setting, as a pattern, that became a part of another.
MOVED = {
    "fastschedule=2": "SlurmdParameters=config_overrides",
    "accountingstorejobcomment=(yes|true|1)": "AccountingStoreFlags=job_comment",
    "sallocdefaultcommand=.*": "LaunchParameters=use_interactive_step",
    "keepalivetime=.*": "CommunicationParameters=keepalivetime={value}",
    "memlimitenforce=(yes|true|1)": "JobAcctGatherParams=OverMemoryKill",
    "taskaffinity=(yes|true|1)": "TaskPlugin=task/affinity",
    "routeplugin=.*topology": "TopologyParam=RouteTree",
    "cryptotype=.*munge": "CredType=cred/munge",
}
# Keys that went with nothing in their place, though Slurm says only that it does not know them.
GONE = (
    "cachegroups checkpointtype jobcheckpointdir schedulerauth schedulerport schedulerrootfilter "
    "msgaggregationparams layouts defaultstorageloc defaultstorageuser accountingstorageloc "
    "slurmctldplugstack memlimitenforce taskaffinity constrainkmemspace allowedkmemspace "
    "maxkmempercent minkmemspace cgroupreleaseagentdir"
)
# An item of a value.
ITEMS = {
    "select/cons_res": "select/cons_tres",
    "select/serial": "select/cons_tres",
    "accounting_storage/mysql": "accounting_storage/slurmdbd",
    "accounting_storage/filetxt": "accounting_storage/slurmdbd",
    "max_job_bf": "bf_max_job_test",
    "task": "CPU_Bind",
}
