# lock.sh FILE: lines of input take and free the lock in turn, and a line of output grants it.
# When its holder dies, the input ends, and so do this process and the lock.
while read -r; do
    { flock 9 && echo && read -r; } 9>>"$1" || exit
done
