#!/usr/lib/slurmbed/bin/bash
# attempt.sh PATTERN COMMAND...: print what the command says until a line matches, which shows
# that it accepted its configuration. The last line is "accepted" or "refused".
set -u
bin=/usr/lib/slurmbed/bin
pattern=$1
shift
if [[ ! -S /run/munge/munge.socket.2 ]]; then
    # With 127.0.0.1 alone, the C library takes the host for one without IPv4.
    "$bin/ip" address add 127.0.0.2/8 dev lo
    printf '127.0.0.1 %s\n' localhost "$HOSTNAME" >>/etc/hosts
    # Under auth/slurm, slurmctld must own the folder of its socket, and here it is root.
    chown root /run/slurmctld
    head -c 128 /dev/urandom >/etc/munge/munge.key
    "$bin/setpriv" --reuid munge --regid munge --clear-groups "$bin/munged" </dev/null >/dev/null 2>&1
fi
rm -rf /var/lib/bench
mkdir /var/lib/bench

exec 3< <(exec setsid "$@" 2>&1 </dev/null)
group=$!
verdict=
while :; do
    status=255
    ((SECONDS < 120)) || break
    IFS= read -r -t $((120 - SECONDS)) -u 3 line
    status=$?
    ((status == 0)) || break
    printf '%s\n' "$line"
    # Slurm waits a minute for a missing file before it gives up.
    [[ $line != *fatal:* && $line != *'retrying in 1sec'* ]] || verdict=refused
    [[ ! $line =~ $pattern ]] || verdict=accepted
    [[ ! $verdict ]] || break
done
# slurmctld says that it runs while its plugins' threads start, and one of those can end it.
if [[ $verdict == accepted && $1 == slurmctld ]]; then
    cat <&3 >/var/lib/bench/later &
    until scontrol show partitions >/dev/null 2>&1 || ! kill -0 "$group" 2>/dev/null; do
        ((SECONDS < 120)) || { status=255 && break; }
        sleep 0.1
    done
    if ! kill -0 "$group" 2>/dev/null; then
        wait $!
        printf '%s\n' "$(</var/lib/bench/later)"
        verdict=
    fi
fi
if ((status > 128)); then
    echo "fatal: $1 did not finish starting in two minutes"
    verdict=refused
elif [[ ! $verdict ]]; then
    wait "$group" && verdict=accepted || { status=$? && verdict=refused; }
    ((status <= 128)) || echo "fatal: $1 crashed with SIG$(kill -l "$status")"
fi
kill -KILL -- "-$group" 2>/dev/null
wait "$group" 2>/dev/null
echo "$verdict"
