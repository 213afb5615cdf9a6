# lock.sh FILE OPTION...: lines of input take and free the lock in turn, and a line of output
# grants it. The options are flock's. When the holder dies, the input ends, and so does the lock.
while read -r; do
    { flock "${@:2}" 9 && echo && read -r; } 9>>"$1" || exit
done
