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

take_accounts() {
    # Only an administrator may dump, and an older release's dump leaves out MinPrioThresh.
    if try sacctmgr -nP show assoc cluster="$cluster" format=MinPrioThresh | grep -q '^[1-9]' ||
        ! try sacctmgr dump "$cluster" file="$out/accounts.cfg" >/dev/null; then
        own_dump | save accounts.cfg
    fi
    table qos format=Name,Description,Priority,GraceTime,Preempt,PreemptExemptTime,PreemptMode,Flags,UsageThreshold,UsageFactor,LimitFactor,GrpTRES,GrpTRESMins,GrpTRESRunMins,GrpJobs,GrpJobsAccrue,GrpSubmitJobs,GrpWall,MaxTRESPerJob,MaxTRESPerNode,MaxTRESMinsPerJob,MaxWall,MaxTRESPerUser,MaxTRESRunMinsPerUser,MaxJobsPerUser,MaxJobsAccruePerUser,MaxSubmitJobsPerUser,MaxTRESPerAccount,MaxTRESRunMinsPerAccount,MaxJobsPerAccount,MaxJobsAccruePerAccount,MaxSubmitJobsPerAccount,MinTRESPerJob,MinPrioThreshold |
        sorted | save qos.txt
    case $release in 22.*) more= ;; *) more=,LastConsumed,Flags ;; esac
    table resource withclusters "format=Name,Server,Type,Count,Allocated,ServerType,Cluster,Allowed$more,Description" |
        sorted | save resources.txt
    ask sshare -a -m -P -o Account,User,Partition,RawShares,RawUsage,GrpTRESRaw | save shares.txt
    ask scontrol -o show assoc_mgr flags=assoc,qos | awk '
        function field(key, text) {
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
    {
        table user withcoord format=User,DefaultAccount,DefaultWCKey,AdminLevel,Coordinators | sed 's/^/user|/'
        try sacctmgr -nP show wckey clusters="$cluster" format=User,Name | sed '/|$/d; s/^/wckey|/'
        table account format=Account,Organization,Description | sed 's/^/account|/'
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
            line = $3 != "" ? "User - " q $3 q user[$3] item("WCKeys", $3 in wckeys ? wckeys[$3] : own[$3]) : above != "" ? "Account - " q $2 q account[$2] : "Cluster - " q cluster q
            for (i = 1; i <= count; i++) {
                value = $(i + 4)
                if (keys[i] ~ /Wall/ && value != "") value = minutes(value)
                line = line item(keys[i], keys[i] == "Fairshare" && value == "parent" ? "2147483647" : value)
            }
            print line
        }'
}
limits=Partition,DefaultQOS,Fairshare,GrpTRESMins,GrpTRESRunMins,GrpTRES,GrpJobs,GrpJobsAccrue,GrpSubmitJobs,GrpWall
limits=$limits,MaxTRESMinsPerJob,MaxTRESPerJob,MaxTRESPerNode,MaxJobs,MaxJobsAccrue,MaxSubmitJobs,MaxWallDurationPerJob,MinPrioThresh,Priority,QOS

take_history() {
    table event clusters="$cluster" event=node start="now-${days}days" format=NodeName,TimeStart,TimeEnd,State,User,TRES,Reason |
        mask shell | sorted | save events.txt
    table reservation clusters="$cluster" start="now-${days}days" format=Name,ID,TimeStart,TimeEnd,NodeName,Flags,Associations,TRES |
        sorted | save past_reservations.txt

    known=" $(try sacct --helpformat | tr -s ' \n' '  ') " columns=
    for column in JobID JobIDRaw JobName State User Group Account Partition QOS QOSREQ WCKey Reservation ReqReservation \
        Constraints Submit Eligible Start End Elapsed Suspended Timelimit Licenses ReqCPUS ReqNodes ReqMem ReqTRES AllocTRES \
        NodeList Exclusive OverSubscribe SegmentSize Restarts Priority Reason Flags ExitCode WorkDir Comment SubmitLine; do
        case $known in *" $column "*) columns=$columns${columns:+,}$column ;; esac
    done
    # A day at a time, the newest first, so that the days overlap. A job's texts can hold a | or a line end.
    apart=$(printf '\037') day=0
    while [ $((day += 1)) -le "$days" ] && [ ! -e "$work/failed" ]; do
        ask sacct --local -a -X -D -P --noconvert --delimiter="$apart" -S "now-${day}days" -E "now-$((day - 1))days" -o "$columns"
    done | awk -F"$apart" -v OFS="$apart" "$safe_options"'
        NR == 1 { count = NF; for (i = 1; i <= NF; i++) at[$i] = i }
        start != "" { $0 = start " " $0; start = "" }
        NF < count { if (NF > 1) start = $0; next }
        NF > count || seen[$2, $at["Submit"]]++ { next }
        NR > 1 { $NF = safe_options($NF); gsub(/\|/, " ", $at["WorkDir"]); gsub(/\|/, " ", $at["Comment"]) }
        { print NR == 1 ? "" : sprintf("%010d.%s", $2, $at["Submit"]), $0 }
    ' | mask shell | sort | cut -d "$apart" -f 2- | tr "$apart" '|' | save jobs.txt
}

# Of a command line, keep the options that ask for resources. It ends at the script, or at --wrap.
safe_options='function safe_options(line, word, n, i, key, value, kept) {
    n = split(line, word, " "); kept = word[1]; sub(/.*\//, "", kept)
    if (kept !~ /^(sbatch|srun|salloc)$/) return ""
    split("-a array -c cpus-per-task -d dependency -G gpus -N nodes -n ntasks -t time -w nodelist -x exclude -H hold -O overcommit -s oversubscribe", pair, " ")
    for (i = 1; i in pair; i += 2) long[pair[i]] = "--" pair[i + 1]
    for (i = 2; i <= n && word[i] ~ /^-./ && word[i] !~ /^--(wr|$)/; i++) {
        key = word[i]; value = ""
        if (key !~ /^--/) { value = substr(key, 3); key = substr(key, 1, 2) }
        else if (match(key, /=/)) { value = substr(key, RSTART + 1); key = substr(key, 1, RSTART - 1) }
        if (key in long) key = long[key]
        if (value == "" && key ~ /^-[ABbCDeFiJLMmopqS]$|^--(account|array|begin|chdir|comment|constraint|cpus-per-.*|deadline|dependency|error|exclude|export|gpus.*|gres|job-name|licenses|mail-.*|mem|mem-per-.*|nodelist|nodes|ntasks.*|output|partition|qos|reservation|time|time-min|tmp)$/) value = word[++i]
        if (value == "" ? key ~ /^--(contiguous|exclusive|hold|no-requeue|overcommit|oversubscribe|requeue|spread-job)$/ : \
            key ~ /^--(array|cpus-per-(task|gpu)|mem|mem-per-[cg]pu|mincpus|nice|nodes|ntasks[a-z-]*|segment|switches|time|time-min|tmp|[a-z]+-per-(core|node|socket))$/ && value ~ /^[-0-9,:%@]+[KMGTkmgt]?[Bb]?$/ ||
            key ~ /^--(begin|deadline|dependency|exclusive|gpus[a-z-]*|gres|prefer)$|^--(exclude|nodelist)$/ && value ~ /^[][A-Za-z0-9_,.:+?-]+$/ && !(loose && word[i - 1] word[i] !~ /--/))
            kept = kept " " key (value == "" ? "" : "=" value)
        # The line has lost its quotes, so what follows free text may be a part of it.
        if (key ~ /^--(export|comment)/) loose = 1
    }
    loose = 0
    return kept
}'

# The groups that the site names, in its settings or in a string of its Lua, and the users that it knows.
take_people() {
    {
        cat "$out/config.txt" "$out/partitions.txt" "$out/reservations.txt" 2>/dev/null |
            sed -nE 's/.*(\b(Allow)?Groups=|^MCSParameters.*:)(\S+).*/\3/p' | tr ',|' '\n\n' | sed 's/^[+-]//'
        find "$out/slurm" -type f -exec grep -hoiE 'AllowGroups=\S+' {} + | cut -d = -f 2 | tr -d '"\r' | tr , '\n'
        find "$out/slurm" -name '*.lua' ! -path '*/usr/share/*' -exec grep -hoE "[\"'][A-Za-z][[:alnum:]_.@-]+[\"']" {} + |
            tr -d "\"'" | sort -u | head -n 500
    } | grep -E '^\w' | sort -u >"$work/names"
    # getent has the status 2 for a name that it does not know.
    entries='xargs -r -d "\n" getent "$0" || [ $? = 123 ]'
    ask sh -c "$entries" group <"$work/names" >"$work/groups"
    {
        cut -d '|' -f 2 "$out/usage.txt" || :
        sed -nE "s/^User - '([^']+)'.*/\1/p" "$out/accounts.cfg" || :
        sed -nE 's/^   UserId=([^(]+).*/\1/p' "$out/queue.txt" || :
        cut -d '|' -f 5 "$out/jobs.txt" || :
        sed -nE 's/^   Users=(\S+).*/\1/p' "$out/reservations.txt" | tr , '\n' | sed 's/^-//'
    } 2>/dev/null | grep -E '^\w' | sort -u >"$work/names"
    # Slurm finds a group's primary members by going through all users.
    { ask sh -c "$entries" passwd <"$work/names"; [ ! -s "$work/groups" ] || ask getent passwd; } | awk -F: '
        FILENAME == ARGV[1] { wanted[$0]; next }
        FILENAME == ARGV[2] { gid[$3]; next }
        $1 in wanted || $4 in gid { print $1 "|" $3 "|" $4 }' "$work/names" "$work/groups" - | sort -u >"$work/users"
    [ ! -e "$work/failed" ] || cp "$work/failed" "$work/failed.too"
    { echo 'User|UID|GID' && cat "$work/users"; } | save users.txt
    [ ! -e "$work/failed.too" ] || mv "$work/failed.too" "$work/failed"
    {
        echo 'Group|GID|Members'
        sort -u "$work/groups" | while IFS=: read -r group _ gid members; do
            members=$({ echo "$members" | tr , '\n'; sed -n "s/|[0-9]*|$gid\$//p" "$work/users"; } | grep . | sort -u | paste -sd , -)
            printf '%s|%s|%s\n' "$group" "$gid" "$members"
        done
    } | save groups.txt
}

# PrivateData hides rows in silence, from all but operators. hides SETTING WORDS FILE...
hides() {
    printf '%s\n' "$1" | grep -qiE "$2" || return 0
    shift 2
    for file; do [ ! -e "$out/$file" ] || note hidden "$file" "PrivateData may hide some of it from $me"; done
}
note_hidden() {
    case $(setting SlurmUser) in "$me("*) return ;; esac
    [ "$(id -u)" != 0 ] && ! grep -qE "^User - '$me'.*:AdminLevel='(Operator|Admin)" "$out/accounts.cfg" 2>/dev/null || return 0
    private=$(setting PrivateData)
    hides "$private" jobs queue.txt
    hides "$private" nodes nodes.txt
    hides "$private" partitions partitions.txt
    hides "$private" reservations reservations.txt
    hides "$private" 'usage|users|accounts' shares.txt usage.txt
    private=$(sed -n '/^SlurmDBD configuration/,$s/^PrivateData//p' "$work/database")
    case $release in 2[2-5].*) ;; *)
        # Newer releases do not show slurmdbd's PrivateData. Another's job is proof, but not to a coordinator.
        private=
        if grep -q "^User - '$me'.*:Coordinator" "$out/accounts.cfg" ||
            ! cut -d '|' -f 5 "$out/jobs.txt" | grep -qvxE "User|$me|[A-Z_]+( by [0-9]+)?"; then private=jobs; fi 2>/dev/null ;;
    esac
    hides "$private" jobs jobs.txt
    # With some accounts only, the others would seem not to exist.
    if [ -e "$out/accounts.cfg" ] && ! grep -q "^User - 'root'" "$out/accounts.cfg"; then
        hides users users accounts.cfg && rm "$out/accounts.cfg"
    fi
    case $(setting AccountingStorageEnforce) in *wckeys*) note hidden accounts.cfg "only an operator sees all WCKeys" ;; esac
}
