# two_machines.sh FOLDER NAME NFS: be the first process of a machine, until standard input ends.
# Each line of it names a signal for dockerd.
set -eu
echo "$2" >/proc/sys/kernel/hostname
mount -t tmpfs -o mode=0755 run /run
mkdir /run/door /run/disk
mount --bind "$1/door" /run/door
mount --bind "$1/disk" /run/disk
mount --bind "$1/../nfs" "$3"
# Out of sight: the other machine's socket, and the settings of any engine that is installed.
mount -t tmpfs hidden "$1/.."
[ ! -d /etc/docker ] || mount -t tmpfs hidden /etc/docker
GOGC=400 dockerd --config-file /run/door/daemon.json </dev/null >&2 &
echo started
while read -r signal; do kill -s "$signal" $!; done
