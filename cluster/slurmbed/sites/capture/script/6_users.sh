# ---- Users, and what this one may see ----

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
