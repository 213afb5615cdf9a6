# tunnel.sh FOLDER ARGUMENT...: run ssh, then remove the folder that holds its socket.
folder=$1
shift
ssh "$@"
rm -rf "$folder"
