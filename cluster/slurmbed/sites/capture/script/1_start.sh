#!/bin/sh
# Collect a Slurm site for slurmbed: its configuration, accounts, state and jobs.
#
#     sh capture.sh DIR [DAYS [SECONDS]]
#
# DAYS of jobs are taken (30). Each command has SECONDS (120), as have all nodes together.
# DIR must not exist. With - for DIR, a marker line and a tar archive go to standard output.
# It asks Slurm one thing at a time, changes nothing, starts no job, and uses ssh only to read
# gres.conf on the nodes that have a Gres. Keys stay behind, and passwords are masked before
# anything is written. DIR/unread.txt says what is missing, and why.

set -eu
umask 077

die() { printf 'capture: %s\n' "$*" >&2; exit 1; }

# note CAUSE NAME DETAIL: add a row to unread.txt.
note() { printf '%s|%s|%s\n' "$1" "$(printf %s "$2" | tr '|' '?')" "$3" >>"$work/unread"; }

try() { timeout -k 5 "$limit" "$@" 2>"$work/errors"; }

# ask COMMAND... | save FILE: keep an answer only if it is whole.
ask() {
    try "$@" || { tail -n 1 "$work/errors" | grep . || echo "$1 gave no answer"; } >"$work/failed"
}
save() {
    cat >"$out/$1"
    if [ -e "$work/failed" ]; then
        note failed "$1" "$(mask shell <"$work/failed")"
        rm "$out/$1" "$work/failed"
    fi
}

# Sort the rows below a header.
sorted() { if IFS= read -r header; then printf '%s\n' "$header" && sort "$@"; fi; }

# Print a setting of the running controller.
setting() { sed -n "s/^$1  *= *//p" "$out/config.txt" | head -n 1; }
