# own_machine.sh HOME PATH...: be the first process of a machine with one ordinary user, ada, until
# standard input ends. She can read each PATH. Nothing of this is seen outside its namespaces.
set -eu
home=$1
shift
mount -t tmpfs -o mode=0755 run /run
ip link set lo up
mkdir -p /run/ada /run/etc /run/user/4321
mount --bind "$home" /run/ada
chown 4321:4321 /run/ada /run/user/4321
chmod 0700 /run/user/4321

replace() { cat >"/run/etc/$1" && mount --bind "/run/etc/$1" "/etc/$1"; }
{ cat /etc/passwd; echo 'ada:x:4321:4321::/run/ada:/bin/sh'; } | replace passwd
{ cat /etc/group; echo 'ada:x:4321:'; } | replace group
echo ada:700000:65536 | replace subuid
echo ada:700000:65536 | replace subgid

# As udev leaves them on a user's machine.
mknod -m 0666 /run/tun c 10 200 && mount --bind /run/tun /dev/net/tun
mknod -m 0666 /run/fuse c 10 229 && mount --bind /run/fuse /dev/fuse
# crun takes either version of cgroups, but not both.
! mountpoint -q /sys/fs/cgroup/unified || umount /sys/fs/cgroup/unified

# Python may lie in root's home. She gets a folder in place of that, with only these paths in it.
for path; do mkdir -p "/run/kept$path" && mount --bind "$path" "/run/kept$path"; done
for path; do
    folder=$path
    while folder=${folder%/*} && [ "$folder" ]; do
        [ "$(find "$folder/" -maxdepth 0 -perm -o=x)" ] || mount --rbind "/run/kept$folder" "$folder"
    done
done
mount --make-rshared /
echo ready
read -r _ || :
