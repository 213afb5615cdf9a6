# What Slurm's three power programs share. They run as SlurmUser, with a host range as argument.
# shellcheck source=../host.sh
. /usr/lib/slurmbed/host.sh
began=${EPOCHREALTIME/./}

# ask on|off RANGE: leave a request for each node, unless a later call has been quicker.
ask() {
    local node latest
    cd "$SHARED/power" || exit
    for node in $(scontrol show hostnames "$2"); do
        [[ ! -e .$node ]] || read -r _ latest <".$node"
        ((${latest:-0} > began)) || { echo "$1 $began" >".$node" && : >"$node"; }
        latest=
    done
    cd "$OLDPWD" || :
}

# sites ARGUMENT...: run the program that the user's slurm.conf names in this one's place.
sites() {
    local named=/etc/slurmbed/power/${0##*/}
    [[ ! -e $named ]] || "$(<"$named")" "$@"
}
