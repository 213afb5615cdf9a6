# ---- What slurmctld and slurmdbd know ----

# show THING: print its records, without Slurm's words for "none".
show() { ask scontrol --local --all "$@" | sed -E '/^(\w+=| +\S)/!d; s/ +$//' | mask shell; }

take_state() {
    show --future show nodes | sed -E '/^ +(AllocTRES|BootTime|CapWatts|CurrentWatts|ExtSensors\w+)=/d
        /^ +(Reason|Comment|Extra)=/!s/\b(CPULoad|CPUAlloc|FreeMem|AllocMem|LastBusyTime)=\S+ ?//g; /^ *$/d' | save nodes.txt
    show show partitions | save partitions.txt
    show show reservations | save reservations.txt
    show show licenses | save licenses.txt
    # Only what a job asked for: not its command line, nor its files.
    show show jobs | sed -nE 's/ LastSchedEval=.*//; s/^   RunTime=\S+/  /; /^JobId=[0-9]+ /{1!s/^/\n/;p}
        /^   (UserId|Priority|JobState|Requeue|TimeLimit|(Submit|Accrue|Start|Suspend)Time|HetJobIdSet|CronJob|Partition)=/p
        /^   ((Req)?NodeList|NumNodes|(Req|Alloc)?TRES|Socks.Node|MinCPUsNode|(Cluster)?Features|Prefer|Reservation)=/p
        /^   (OverSubscribe|WorkDir|Comment|Switches|SegmentSize|SpreadJob|Gres\w+|KillO\w+|(Cpus|Mem|Ntasks)PerT\w+|Tres\w+)=/p' |
        save queue.txt
}

# table ARGUMENT...: print one of sacctmgr's tables.
table() { ask sacctmgr -P show "$@"; }
commas() { echo "$@" | tr " " ,; }

take_accounts() {
    # Only an administrator may dump, and an older release's dump leaves out MinPrioThresh.
    if try sacctmgr -nP show assoc cluster="$cluster" format=MinPrioThresh | grep -q '^[1-9]' ||
        ! try sacctmgr dump "$cluster" file="$out/accounts.cfg" >/dev/null; then
        own_dump | save accounts.cfg
    fi
    table qos format="$(commas Name Description Priority GraceTime Preempt PreemptExemptTime PreemptMode Flags \
        UsageThreshold UsageFactor LimitFactor GrpTRES GrpTRESMins GrpTRESRunMins GrpJobs GrpJobsAccrue GrpSubmitJobs \
        GrpWall MaxTRESPerJob MaxTRESPerNode MaxTRESMinsPerJob MaxWall MaxTRESPerUser MaxTRESRunMinsPerUser \
        MaxJobsPerUser MaxJobsAccruePerUser MaxSubmitJobsPerUser MaxTRESPerAccount MaxTRESRunMinsPerAccount \
        MaxJobsPerAccount MaxJobsAccruePerAccount MaxSubmitJobsPerAccount MinTRESPerJob MinPrioThreshold)" |
        sorted | save qos.txt
    case $release in 22.*) more= ;; *) more=,LastConsumed,Flags ;; esac
    table resource withclusters "format=Name,Server,Type,Count,Allocated,ServerType,Cluster,Allowed$more,Description" |
        sorted | save resources.txt
    ask sshare -a -m -P -o Account,User,Partition,RawShares,RawUsage,GrpTRESRaw | save shares.txt
    ask scontrol -o show assoc_mgr flags=assoc,qos | awk '
        function field(key) {
            if (!match(" " $0, " " key "=[^ ]*")) return ""
            return substr(" " $0, RSTART + length(key) + 2, RLENGTH - length(key) - 2)
        }
        function named(text) { sub(/\([0-9]+\)$/, "", text); return text }
        function used(text) { gsub(/(N|[0-9]+)\(|\)/, "", text); return text }
        BEGIN { OFS = "|"; print "Account|User|Partition|QOS|UsageRaw|WallMins|TRESMins" }
        /^(ClusterName|QOS)=/ {
            split(field("UsageRaw") field("UsageRaw/Norm/Efctv"), raw, "/")
            account = $0; sub(/^[^ ]* Account=/, "", account); sub(/ UserName=.*/, "", account)
            print /^QOS/ ? "" : account, named(field("UserName")), field("Partition"), named(field("QOS")),
                raw[1], used(field("GrpWall")), used(field("GrpTRESMins"))
        }' | sorted | save usage.txt
}

# Print the same as a dump, from what anyone may see.
own_dump() {
    limits=$(commas Partition DefaultQOS Fairshare GrpTRESMins GrpTRESRunMins GrpTRES GrpJobs GrpJobsAccrue \
        GrpSubmitJobs GrpWall MaxTRESMinsPerJob MaxTRESPerJob MaxTRESPerNode MaxJobs MaxJobsAccrue MaxSubmitJobs \
        MaxWallDurationPerJob MinPrioThresh Priority QOS)
    {
        table user withcoord format=User,DefaultAccount,DefaultWCKey,AdminLevel,Coordinators | sed 's/^/user|/'
        try sacctmgr -nP show wckey clusters="$cluster" format=User,Name | sed '/|$/d; s/^/wckey|/'
        try sacctmgr -nP show account format=Account,Organization,Description | sed 's/^/account|/'
        table assoc woplimits withrawqos cluster="$cluster" "format=Account,User,ParentName,$limits" | sed '1d; s/^/assoc|/'
    } | awk -F'|' -v cluster="$cluster" -v limits="$limits" -v q="'" '
        function item(key, value) { return value == "" || value == "None" && key == "AdminLevel" ? "" : ":" key "=" q value q }
        function minutes(time, n, part) { n = split(time, part, /[-:]/); return part[n - 1] + 60 * part[n - 2] + 1440 * part[n - 3] }
        BEGIN { count = split(limits, keys, ",") }
        $1 == "user" { own[$2] = $4; user[$2] = item("DefaultAccount", $3) item("DefaultWCKey", $4) item("AdminLevel", $5) item("Coordinator", $6) }
        $1 == "wckey" { wckeys[$2] = wckeys[$2] (wckeys[$2] == "" ? "" : ",") $3 }
        $1 == "account" { account[$2] = item("Description", $4) item("Organization", $3) }
        $1 == "assoc" {
            above = $3 != "" ? $2 : $4
            if (above != parent) print "Parent - " q (parent = above) q
            if ($3 != "") line = "User - " q $3 q user[$3] item("WCKeys", ($3 in wckeys) ? wckeys[$3] : own[$3])
            else if (above != "") line = "Account - " q $2 q account[$2]
            else line = "Cluster - " q cluster q
            for (i = 1; i <= count; i++) {
                value = $(i + 4)
                if (keys[i] ~ /Wall/ && value != "") value = minutes(value)
                line = line item(keys[i], keys[i] == "Fairshare" && value == "parent" ? "2147483647" : value)
            }
            print line
        }'
}
