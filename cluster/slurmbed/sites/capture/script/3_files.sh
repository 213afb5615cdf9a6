# ---- The configuration, and what it names ----

# Set $here to the folder that has this host's slurm.conf.
find_folder() {
    for file in "${SLURM_CONF-}" "$(setting SLURM_CONF)" /etc/slurm/slurm.conf \
        /etc/slurm-llnl/slurm.conf /run/slurm/conf/slurm.conf; do
        if [ -f "$file" ]; then
            main=$(realpath -s "$file") && here=${main%/*} && return
        fi
    done
    # A configless host has none. There scontrol fetches the files, and has them open while it runs.
    here=$work/sent main=$work/sent/slurm.conf
    mkdir "$here" && mkfifo "$work/input"
    timeout "$limit" sh -c 'echo $$ >"$0"; exec scontrol' "$work/pid" <"$work/input" >/dev/null 2>"$work/said" &
    exec 4>"$work/input"
    echo no-such-command >&4
    while kill -0 $! 2>/dev/null && ! grep -q no-such-command "$work/said"; do sleep 1; done
    for file in "/proc/$(cat "$work/pid")"/fd/*; do
        name=$(readlink "$file" | sed -n 's|^/memfd:\([^/]*\) (deleted)$|\1|p')
        [ -z "$name" ] || ln -s "$file" "$here/$name"
    done
    [ -f "$main" ] || die "this host has no slurm.conf; set SLURM_CONF, or run this on the controller"
}

# want ROLE: queue the paths and patterns on standard input. Relative ones lie beside slurm.conf.
want() { sed "s|^[^/]|$folder/&|; s/%c/$cluster/; s/^/$1 /" >>"$work/queue"; }
# values KEYS FILE: print the values of the settings whose names end in one of KEYS.
values() { sed 's/#.*//' "$2" | grep -oiE "($1)\s*(=|: )\s*\"?[^[:space:]\",]+" | sed -E 's/^[^=:]*[=:]\s*"?//'; }
# plugin: print where each plugin on standard input is.
plugin() {
    while read -r file; do
        for dir in $(setting PluginDir | tr : ' '); do
            case $file in /*) ;; *) [ ! -e "$dir/$file" ] || file=$dir/$file ;; esac
        done
        printf '%s\n' "$file"
    done
}

# Queue what a configuration file names.
follow_conf() {
    values 'key|key_file|jwks|(pass|token_?)script' "$1" | grep / | want secret
    awk 'tolower($1) == "include" { print $2 }' "$1" | tr -d '\r' | want conf
    values plugstackconfig "$1" | want conf
    values '(prolog|epilog)(slurmctld)?|prog|program|script|helper' "$1" | grep -E '[/.]' |
        grep -vxE '(/usr)?/bin/(true|false)' | want program
    awk 'tolower($1) ~ /^(required|optional)$/ { print $2 }' "$1" | tr -d '\r' | plugin | want program
    grep -iE '^\s*(required|optional|runtime)' "$1" | grep -oE '/[[:alnum:]_./*+-]+' | want mentioned
}

# Queue the files that a script mentions, and the modules that Lua requires.
follow_script() {
    grep -oE '/[[:alnum:]_./*+-]+' "$1" | sed 's|\.d/*$|.d/*|' | sort -u |
        awk -v dir="$2" '{ print; print dir $0 }' |
        grep -vE '^/(usr/)?(s?bin|lib|share)|^/(boot|dev|proc|root|run|sys|tmp|var)/|\.log$|/\.[^./]' |
        awk '(!/^\/etc\// || /slurm|nhc/) && (!/\*/ || /\.d\/|\*\.(sh|lua|py)$/)' | want mentioned
    for module in $(grep -oE "require[ (]*[\"'][[:alnum:]_./-]+" "$1" | sed "s/.*[\"']//" | tr . /); do
        { grep -oE '/[[:alnum:]_./-]*[?][[:alnum:]_./]*' "$1" | sed "s|?|$module|"
          printf '%s\n' "$2/$module.lua" /usr/share/lua/*/"$module.lua" /usr/local/share/lua/*/"$module.lua" \
              /usr/share/lua/*/"$module"/*.lua /usr/lib*/lua/*/"$module.so" /usr/lib/*/lua/*/"$module.so"
        } | want mentioned
    done
}

# take ROLE PATH: copy one file, unless it may be a key. Slurm itself reads a conf and runs a program.
take() {
    case $2 in
        "$main") name=slurm.conf from=$2 ;;
        "$here"/*) name=${2#"$here"/} from=$2 ;;
        "$folder"/*) name=${2#"$folder"/} from=$here/${2#"$folder"/} ;;
        *) name=elsewhere$2 from=$2 ;;
    esac
    to=$out/slurm/$name
    if [ -e "$to" ] || grep -qF "|slurm/$name|" "$work/unread"; then return; fi
    case $1 in
        secret) realpath -qm "$from" >>"$work/keys" || :
            note secret "slurm/$name" "a key or a password" && return ;;
        conf | program)
            # A pattern that matches nothing is no gap, unless its folder is closed.
            case $from in *[*?[]*) [ -d "${from%/*}" ] && [ ! -r "${from%/*}" ] || return 0 ;; esac
            [ -e "$from" ] || { note absent "slurm/$name" "not on this host, or out of this user's reach" && return; }
            [ -f "$from" ] && [ -r "$from" ] || { note failed "slurm/$name" "$me cannot read it" && return; } ;;
        *) [ -f "$from" ] || return 0 ;;
    esac
    mode=$(stat -L -c %a "$from" | sed 's/^/00/; s/.*\(...\)$/\1/')
    case $({ head -c 64 "$from" || :; } 2>/dev/null | tr -d '\000' | head -n 1):$name in
        ?ELF*) kind=binary ;;
        '#!'*python* | '#!'*lua* | *.lua | *.py) kind=code ;;
        '#!'* | *.sh) kind=shell ;;
        *) kind=conf ;;
    esac
    if [ "$1" != conf ] && [ "$1" != program ] && cause=$(why_not); then
        note "${cause%%:*}" "slurm/$name" "${cause#*: }" && return
    fi
    [ "$(stat -L -c %s "$from")" -le 16777216 ] || { note large "slurm/$name" "over 16 MiB" && return; }
    mkdir -p "${to%/*}"
    if [ $kind = binary ]; then cat "$from"; else mask $kind <"$from"; fi >"$to"
    cmp -s "$from" "$to" || note masked "slurm/$name" "REDACTED stands for its passwords"
    chmod "$mode" "$to" && chmod u+r "$to" && printf '%s|%s\n' "$mode" "$name" >>"$work/modes"
    if [ "$1" = conf ]; then follow_conf "$to"; fi
    if [ $kind = code ] || [ $kind = shell ]; then follow_script "$to" "${2%/*}"; fi
}

# Say why the file $from, which no setting names, must stay behind. Fail if it need not.
why_not() {
    if grep -qxF "$(realpath "$from")" "$work/keys" || printf '%s\n' "$from" "$(realpath "$from")" | grep -qiE \
        '(\.(key|pem|p12|pfx|keytab)(\.\w+)?|jwks[^/]*|/id_\w+|shadow|[/._-](pass|passw(or)?d|secret|token|cred|credential)s?(\.\w+)?)$'
    then echo "secret: a key or a password"
    elif [ ! -r "$from" ]; then echo "private: $me cannot read it"
    elif [ $kind = conf ] && [ $((0$mode & 4)) = 0 ]; then echo "private: closed to others, so it may hold a password"
    elif [ $kind = conf ] && ! is_text "$from"; then echo "private: not text, so it may be a key"
    elif [ $kind = conf ] && [ "$(wc -w <"$from")" = 1 ] && grep -qE '^\S{16,}' "$from"; then echo "private: one word, so it may be a key"
    else return 1
    fi
}

is_text() { [ "$(tr -cd '\000-\010\016-\032' <"$1" | wc -c)" = 0 ] && iconv -f UTF-8 -t UTF-8 "$1" >/dev/null 2>&1; }

# Take what is queued, while that queues more.
take_queued() {
    while read -r role pattern <&3; do
        case $pattern in "$folder"/*) pattern=$here/${pattern#"$folder"/} ;; esac
        IFS='' && set -- $pattern && unset IFS
        for path; do take "$role" "$(realpath -ms "$path")"; done
    done 3<"$work/queue"
    : >"$work/queue"
}

take_files() {
    find_folder
    : >"$work/keys"
    case $here in /run/slurm/conf | "$work"/*) note hidden slurm "a configless host is sent only some of the files" ;; esac
    case $(setting HASH_VAL) in Different*) note hidden slurm "slurmctld runs on another slurm.conf than this host's" ;; esac
    case $(setting AuthType) in *slurm) echo slurm.key | want secret ;; esac
    printf '%s\n' "$main" | want conf
    for file in slurmdbd acct_gather burst_buffer cgroup gres helpers job_container mpi oci plugstack topology; do
        [ ! -e "$here/$file.conf" ] || echo "$file.conf"
    done | want conf
    for file in namespace resources topology; do [ ! -e "$here/$file.yaml" ] || echo "$file.yaml"; done | want conf
    for kind in JobSubmitPlugins:job_submit CliFilterPlugins:cli_filter BurstBufferType:burst_buffer \
        JobCompType:jobcomp PrioritySiteFactorPlugin:site_factor; do
        setting "${kind%:*}" | tr , '\n' | sed 's|.*/||' |
            grep -vxE '|\(null\)|none|all_partitions|defaults|logging|partition|pbs|require_timelimit|throttle|syslog|user_defaults|datawarp|elasticsearch|filetxt|kafka|mysql|script' |
            sed "s/^lua\$/${kind#*:}.lua/; t; s/.*/${kind#*:}_&.so/" | plugin | want program
    done
    case $(setting JobCompType) in *script) setting JobCompLoc | want program ;; esac
    take_queued
    # A folder such as /etc holds much that is not Slurm's.
    case $here in /etc | /usr/etc | /usr/local/etc) ;; *)
        find -L "$here/" -mindepth 1 -name '.*' -prune -o -type f -print 2>/dev/null | sort >"$work/found"
        [ "$(wc -l <"$work/found")" -le 5000 ] || note failed slurm "only its first 5000 files were taken"
        head -n 5000 "$work/found" | want found ;;
    esac
    take_queued
    exec 4>&-
    [ -f "$out/slurm/slurm.conf" ] || die "$me cannot read $main"
}

# Keep each node's gres.conf that differs from this host's, each read with its includes.
take_gres() {
    cat >"$work/gres.sh" <<SCRIPT
cd '$folder' 2>/dev/null && [ -f slurm.conf ] || cd /run/slurm/conf || exit
echo slurmbed-gres
[ ! -e gres.conf ] || awk 'tolower(\$1) != "include" { print; next } { while ((getline line <\$2) > 0) print line }' gres.conf
SCRIPT
    gres() { sed -n '/^slurmbed-gres$/,$p' | mask conf; }
    { sh "$work/gres.sh" 2>/dev/null || :; } | gres >"$work/gres"
    awk '/^NodeName=/ { name = substr($1, 10); host = name } $1 ~ /^Gres=/ { gres = $1 != "Gres=(null)" }
        $2 ~ /^NodeHostName=/ { host = substr($2, 14) } $1 ~ /^State=/ && gres { print name, host, $1 }
    ' "$out/nodes.txt" >"$work/nodes"
    count=0 deadline=$(($(date +%s) + limit))
    while read -r node host state; do
        name=slurm/gres.d/$node
        case $state in *NOT_RESPONDING* | *POWER* | *FUTURE*) note failed "$name" "the node is not up" && continue ;; esac
        [ "$(date +%s)" -lt $deadline ] || { note failed "$name" "no time was left to ask" && continue; }
        (
            { timeout -k 1 15 ssh -Tax -o BatchMode=yes -o ConnectTimeout=5 -o UpdateHostKeys=no -- "$host" sh \
                <"$work/gres.sh" 2>/dev/null || : >"$work/gres.$node.failed"; } | gres >"$work/gres.$node"
            if [ -e "$work/gres.$node.failed" ] || [ ! -s "$work/gres.$node" ]; then
                note failed "$name" "$me cannot read it by ssh"
            elif ! cmp -s "$work/gres" "$work/gres.$node"; then
                mkdir -p "$out/slurm/gres.d" && sed 1d "$work/gres.$node" >"$out/$name" && chmod 644 "$out/$name"
                echo "644|gres.d/$node" >>"$work/modes"
            fi
        ) &
        [ $(((count += 1) % 16)) != 0 ] || wait
    done <"$work/nodes"
    wait
}
