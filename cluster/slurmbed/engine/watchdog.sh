# Detach, then run the arguments if standard input closes before a line comes.
exec 3<&0
(read -r _ <&3 || exec "$@") &
