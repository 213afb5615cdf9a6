"""What took the place of the settings that Slurm no longer has."""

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
