# What a carrier does with its light nodes. preload/light.h says how a process is known as a node's.

# enter NODE: make this shell, and all that it starts, the node's.
enter() {
    export HOSTNAME=$1 SLURMBED_CARRIER=$CARRIER
    HERE=$SHARED/hosts/$1 SPOOL=/var/spool/slurmd/$1
    RUN=$SPOOL
    unset SLURMBED_CARRIES
    # Commands would otherwise read the files of the node whose slurmd started last.
    [[ ! ${SLURMBED_CONF_SERVER-} ]] || export SLURM_CONF=$SPOOL/conf-cache/slurm.conf
    read -r _ ADDRESS <"$HERE/place"
    ulimit -S -x "$ADDRESS"
    chroot "$ROOTS/$1"
}

# start_node NODE
start_node() {
    (
        enter "$1"
        for daemon in $SLURMBED_DAEMONS; do [[ $daemon == munged ]] || supervise "$daemon"; done
    )
}

# silence add|delete NODE...: start or stop dropping all packets from and to these nodes.
# A new connection finds no route, as it does to a machine that no longer answers ARP.
silence() {
    local node address addresses=() table="ip slurmbed_off"
    for node in "${@:2}"; do
        read -r _ address <"$SHARED/hosts/$node/place"
        addresses+=("$address,")
    done
    "$BIN/nft" -f - <<END
add table $table
add set $table nodes { type ipv4_addr; }
add chain $table input { type filter hook input priority 0; }
add chain $table output { type filter hook output priority 0; }
flush table $table
add rule $table input ip daddr @nodes tcp flags syn reject with icmp type host-unreachable
add rule $table input ip daddr @nodes drop
add rule $table output icmp type destination-unreachable accept
add rule $table output ip saddr @nodes drop
add element $table nodes { ${addresses[*]} }
$1 element $table nodes { ${addresses[*]} }
END
}

CARRIER=$HOSTNAME
ROOTS=/slurmbed-nodes
# See preload/light_chroot.c.
enable -f "$LIB/libslurmbed-light.so" chroot
