# shellcheck shell=bash
# One check of what a container can do on this engine. Its output is the answer.
set -eu
lib=/usr/lib/slurmbed
check=$1
shift
case $check in
ids)
    printf '%s\n' "$(</proc/self/uid_map)"
    ;;
mounts)
    # UID PATH...: for each, the time of its last change, and what that user may do with it.
    uid=$1
    shift
    for path; do
        echo -n "$(stat --format=%Y "$path") -"
        for may in r w; do
            if "$lib/bin/setpriv" --reuid="$uid" --regid="$uid" --clear-groups \
                "$BASH" -c "[[ -$may \$0 ]]" "$path"; then echo -n $may; fi
        done
        echo
    done
    ;;
firewall)
    "$lib/bin/nft" 'add table ip t; add chain ip t c { type filter hook input priority 0; };
        add rule ip t c numgen random mod 2 >= 1 drop'
    ;;
delay)
    "$lib/faults/delay" 1 0
    ;;
fuse)
    exec 3<>/dev/fuse
    mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 check /tmp
    ;;
call)
    # A refusal is an answer. A packet that is dropped gets none.
    timeout 10 "$BASH" -c ": <>/dev/tcp/$1/1" 2>/dev/null || (($? == 124)) || echo answered
    ;;
light)
    ulimit -x 1000
    "$lib/bin/ip" route add local 198.18.0.0/26 dev lo
    ;;
esac
