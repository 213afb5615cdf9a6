# What the host's scripts share. They prefer builtins: a hundred hosts may start on two cores.

LIB=/usr/lib/slurmbed
# The programs that slurmbed brings, where the image's own may be missing or too old.
BIN=$LIB/bin
SHARED=/var/lib/slurmbed
HERE=$SHARED/hosts/$HOSTNAME
SPOOL=/var/spool/slurmd${SLURMBED_BLOCKS:+/$HOSTNAME}
# Where this host keeps what a reboot wipes.
RUN=/run
[[ ! ${SLURMBED_CARRIER-} ]] || RUN=$SPOOL
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# await COMMAND...: try until it succeeds. Whoever started the host keeps the deadline.
# It pauses without a process, by reading a pipe that nothing writes to.
await() {
    local pause=4 seconds never
    "$@" && return
    exec {never}<>"$LIB/never"
    until "$@"; do
        printf -v seconds '0.%03d' "$pause"
        read -r -t "$seconds" -u "$never" || :
        ((pause >= 100)) || ((pause += 1))
    done
    exec {never}<&-
}

# listening HOST PORT
listening() { : <>"/dev/tcp/$1/$2"; } 2>/dev/null

# announce NAME COMMAND...: once COMMAND succeeds, let other hosts' `await_up NAME` go on.
# The waiter is orphaned, as a child's SIGCHLD can be fatal to a slurmctld that is starting.
announce() { ({ await "${@:2}" && : >"$SHARED/up/$1"; } &); }

await_up() { await test -e "$SHARED/up/$1"; }

# runs DAEMON: whether it is one of this host's.
runs() { [[ " $SLURMBED_DAEMONS " == *" $1 "* ]]; }

await_munged() { ! runs munged || await test -S /run/munge/munge.socket.2; }

# processes_of ADDRESS: print the pids of the light node that has it.
processes_of() { grep -ls "^Max file locks  *$1 " /proc/[0-9]*/limits | cut -d/ -f3 | sort -n; }

# slurmctld listens before it has read its files and plugins. A backup that stands by answers only a ping.
slurmctld_answers() { [[ $(scontrol ping) == *" at $HOSTNAME is UP"* ]]; }

# [capability=NAME] become USER COMMAND...: turn into a daemon of that user. Under a skewed clock the
# environment names a semaphore of root's, and libfaketime ends a program that cannot open it.
become() {
    exec "$BIN/setpriv" --reuid "$1" --regid "$1" --clear-groups --reset-env \
        ${capability:+--inh-caps "+$capability" --ambient-caps "+$capability"} \
        ${FAKETIME_NO_CACHE:+env FAKETIME_NO_CACHE=1 FAKETIME_DISABLE_SHM=1} "${@:2}"
}

# supervise DAEMON: run daemons/DAEMON in the background. Its pid, output and exit status go
# to this host's folder on the shared volume, where they outlive the host.
supervise() {
    (
        [[ ! -e $HERE/$1.exit ]] || rm -f "$HERE/$1.exit"
        # What follows this line is from one start.
        echo "slurmbed: a new start"
        # shellcheck source=/dev/null
        (trap - INT QUIT && . "$LIB/daemons/$1") &
        echo $! >"$HERE/$1.pid"
        status=0
        wait $! || status=$?
        echo "$status" >"$HERE/$1.exit"
    ) </dev/null >>"$HERE/$1.out" 2>&1 &
}

[[ ! ${SLURMBED_CARRIES-} ]] || . "$LIB/light/light.sh"
