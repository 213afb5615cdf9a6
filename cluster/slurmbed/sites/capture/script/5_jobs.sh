# ---- The last DAYS ----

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
        # The rest of a command line is not read, and may have options.
        NF < count { if (NF > 1) start = $0; else sub(/ --wrap$/, "", row); next }
        NF > count || seen[$2, $at["Submit"]]++ { next }
        NR > 1 { $NF = safe_options($NF, $at["JobName"]); gsub(/\|/, " ", $at["WorkDir"]); gsub(/\|/, " ", $at["Comment"]) }
        { if (NR > 1) print row; row = (NR == 1 ? "" : sprintf("%010d.%s", $2, $at["Submit"])) OFS $0 }
        END { if (NR) print row }
    ' | mask shell | sort | cut -d "$apart" -f 2- | tr "$apart" '|' | save jobs.txt
}

# Of a command line, keep the options that ask for resources. It ends at the script, or at --wrap.
# A bare --wrap tells that the job had no script, and that no option for nodes or GPUs was lost.
safe_options='
BEGIN {
    split("a array b begin C constraint c cpus-per-task d dependency G gpus H hold k no-kill L licenses N nodes " \
        "n ntasks O overcommit p partition s oversubscribe t time w nodelist x exclude", pair, " ")
    for (i = 1; i in pair; i += 2) spelt["-" pair[i]] = "--" pair[i + 1]
    switches = "^--(contiguous|exclusive|hold|nice|no-kill|no-requeue|overcommit|oversubscribe|requeue|spread-job|" \
        "use-min-nodes)$"
    numbers = "^--(array|cpus-per-.*|mem|mem-per-.*|mincpus|nodes|ntasks.*|segment|switches|time|time-min|tmp|" \
        "(cores|sockets|tasks|threads)-per-.*)$"
    names = "^--(begin|constraint|deadline|dependency|exclude|gpus.*|gres|gres-flags|licenses|nodelist|partition|" \
        "prefer|tres-per-task)$"
    others = "^-[ABDeFiJMmoqS]$|^--(account|chdir|comment|cpu-bind|distribution|error|export|hint|input|job-name|" \
        "mail-.*|mpi|open-mode|output|qos|reservation|signal|wckey)$"
    placing = "^-[CGN]|^--(cons|gp|gr|node|tres)"
}
function safe_options(line, name,    word, n, i, key, value, kept, loose, short, lost, scriptless) {
    if (name ~ / / && (i = index(line, name))) line = substr(line, 1, i - 1) "name" substr(line, i + length(name))
    n = split(line, word, " "); kept = word[1]; sub(/.*\//, "", kept)
    if (kept !~ /^(sbatch|srun|salloc)$/) return ""
    scriptless = kept != "sbatch"
    for (i = 2; i <= n && word[i] ~ /^(-.|:$)/ && word[i] !~ /^--(wr|$)/; i++) {
        if (word[i] == ":") { kept = kept " :"; continue }
        key = word[i]; value = ""; short = key !~ /^--/
        if (short) { value = substr(key, 3); key = substr(key, 1, 2) }
        else if (match(key, /=/)) { value = substr(key, RSTART + 1); key = substr(key, 1, RSTART - 1) }
        if (key in spelt) key = spelt[key]
        if (value == "" && (key ~ numbers || key ~ names || key ~ others)) value = word[++i]
        # The line has lost its quotes, so a short option after free text may be a part of that text.
        if (key ~ /^--(export|comment)/) loose = 1
        if (key !~ /^[a-z-]+$/) continue
        if (value == "" && key ~ switches) kept = kept " " key
        else if ((key ~ numbers || key == "--nice") && value ~ /^[-0-9,:%@]+[KMGTkmgt]?[Bb]?$/) kept = kept " " key "=" value
        else if ((key ~ names || key == "--exclusive") && value ~ /^[][A-Za-z0-9_,.:+?&@-]+$/ && !(loose && short)) kept = kept " " key "=" value
        else if (key == "--tres-per-task" && value ~ /^((cpu|gres.gpu)[A-Za-z0-9_:=]*,?)+$/) kept = kept " " key "=" value
        else if (key ~ placing) lost = 1
    }
    if (word[i] ~ /^--wr/) scriptless = 1
    for (; i <= n; i++) if (word[i] ~ placing) lost = 1
    return kept (scriptless && !lost ? " --wrap" : "")
}'

