# tunnel.sh FOLDER ARGUMENT...: run ssh, then remove the folder that holds its socket.
folder=$1
shift
trap 'rm -rf "$folder"' EXIT
trap exit TERM
ssh "$@"
