# ---- The capture ----

# Take no notice of the user's own formats, language and time zone.
plain_environment() {
    for name in $(env | sed -nE 's/^(S(ACCT|ACCTMGR|CONTROL|QUEUE)_\w+|SLURM_(CLUSTERS|DEBUG\w*))=.*/\1/p'); do unset "$name"; done
    unset TZ CDPATH POSIXLY_CORRECT TAR_OPTIONS GREP_OPTIONS
    export LC_ALL=C SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0
}

# ssh gives no login shell, and many sites put Slurm on the PATH only there.
login_environment() {
    while IFS= read -r line; do [ -z "$line" ] || export "$line"; done <<LINES
$(echo env | timeout "$limit" "${SHELL:-sh}" -l 2>/dev/null | grep -aE '^(PATH|LD_LIBRARY_PATH|SLURM_CONF|SLURM_CONF_SERVER)=')
LINES
}

take_config() {
    ask scontrol show config | sed -E '/^(Configuration data as of|NEXT_JOB_ID|Slurmctld\()/d
        s/^(\w+Pass +=) .*/\1 REDACTED/; s/^(HASH_VAL += \w+).*/\1/' | mask conf >"$out/config.txt"
    booted=$(setting BOOT_TIME | grep -x '[1-9][0-9]*' || echo 0)
    sed -i '/^BOOT_TIME/d' "$out/config.txt"
    [ ! -e "$work/failed" ]
}

capture() {
    write_masks
    if ! take_config; then
        rm "$work/failed" && login_environment
        command -v scontrol >/dev/null || die "there is no scontrol on the PATH of $me, even in a login shell"
        take_config || die "slurmctld does not answer: $(cat "$work/failed")"
    fi
    now=$(date +%s) cluster=$(setting ClusterName) release=$(setting SLURM_VERSION) folder=$(dirname "$(setting SLURM_CONF)")
    case $release in 1?.* | 2[01].*) die "this is Slurm $release, and a capture needs 22.05 or later" ;; esac

    take_files
    take_state
    if [ -e "$out/nodes.txt" ]; then take_gres
    elif [ ! -e "$out/slurm/gres.conf" ] && setting GresTypes | grep -q gpu; then
        note hidden slurm "no node could be asked for its gres.conf"
    fi
    : >"$work/database"
    case $(setting AccountingStorageType) in *slurmdbd)
        ask sacctmgr show config | grep -E '^(SlurmDBD configuration|PrivateData)' >"$work/database" || :
        if [ -e "$work/failed" ]; then
            for file in accounts.cfg qos.txt resources.txt shares.txt usage.txt jobs.txt events.txt past_reservations.txt; do
                note failed $file "slurmdbd does not answer"
            done
            rm "$work/failed"
        else
            take_accounts
            [ "$days" = 0 ] || take_history
        fi ;;
    esac
    take_people
    note_hidden

    { echo 'Mode|Name' && sort -t '|' -k 2 "$work/modes"; } >"$out/modes.txt"
    { echo 'Cause|Name|Detail' && sort -u "$work/unread"; } >"$out/unread.txt"
    zone=$({ readlink /etc/localtime || cat /etc/timezone; } 2>/dev/null | sed 's|.*zoneinfo/||')
    sed -E 's/[\\"]/\\&/g; s/= @(.*)/= "\1"/' >"$out/capture.toml" <<TOML
version = 1
cluster = @$cluster
release = @$release
time = $now
boot_time = $booted
days = $days
user = @$me
folder = @$folder
timezone = @$zone
utc_offset = $(date +%z | awk '{ print int($0 / 100) * 3600 + $0 % 100 * 60 }')
TOML
}

main() {
    case $#:${1-} in [123]:- | [123]:[!-]*) ;; *) die "usage: sh capture.sh DIR [DAYS [SECONDS]]" ;; esac
    target=$1 days=${2:-30} limit=${3:-120} me=$(id -un)
    case $days in *[!0-9]* | 0?* | ?????*) die "DAYS must be a number from 0 to 9999, not $days" ;; esac
    case $limit in *[!0-9]* | 0*) die "SECONDS must be a number above 0, not $limit" ;; esac
    [ "$target" = - ] || [ ! -e "$target" ] || die "$target exists; name a new folder"
    plain_environment
    work=$(mktemp -d) out=$work/capture
    trap 'rm -rf "$work"' EXIT
    trap 'exit 1' HUP INT PIPE TERM
    mkdir "$out" && : >"$work/unread"
    capture
    if [ "$target" = - ]; then
        printf '\nslurmbed-capture\n' && tar -cf - -C "$out" .
    else
        mv -- "$out" "$target"
        grep -v '^masked|' "$target/unread.txt" | sed '1d; s/^[a-z]*|/not taken: /; s/|/: /' >&2
    fi
}

main "$@" </dev/null
