# shellcheck shell=bash
# TARGETS PATH...: print the first path that leads into one of the user's mounts, and that mount's
# place. TARGETS has a line for each mount.
set -eu
mapfile -t targets <<<"$1"
shift
declare -A mounted
while read -r _ _ _ _ point _; do
    printf -v point %b "${point//\\/\\0}"
    mounted[$point]=1
done </proc/self/mountinfo
points=()
for target in "${targets[@]}"; do
    # A mount may hang, so only one that the engine reached through a link is looked at.
    [[ ${mounted[$target]-} ]] || target=$(realpath -m -- "$target")
    points+=("$target")
done
for path; do
    folder=$(realpath -m -- "${path%/*}/")
    places=("${folder%/}/${path##*/}")
    [[ ! -L $path ]] || places+=("$(realpath -m -- "$path")")
    for place in "${places[@]}"; do
        for point in "${points[@]}"; do
            [[ $place/ != "$point"/* ]] || { printf '%s\n' "$path" "$point" && exit; }
        done
    done
done
