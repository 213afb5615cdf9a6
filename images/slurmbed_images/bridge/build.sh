#!/bin/sh
# Compiles the bridge against the installed Slurm and Python, and links it into Slurm's programs.
set -eu
home=/usr/lib/slurmbed
mkdir -p "$home"
cc="gcc -O2 -Wall -Wextra -fPIC -shared -D_GNU_SOURCE -Wl,-z,nodelete"

$cc -o "$home/libslurmbed.so" call.c process.c stepd.c options.c submit.c slurmd.c
$cc -o "$home/slurm_notifier.so" notifier.c

python3 emit_ffi.py
# Every step loads Python. Linked in and bound to itself, it has no symbols to look up.
modules=$(python3 -c 'import sysconfig; print(sysconfig.get_config_var("MODLIBS"))')
# shellcheck disable=SC2046
$cc -O1 -Wno-missing-field-initializers -Wno-unused-parameter $(python3-config --includes) \
    -o "$home/libslurmbed-python.so" interpreter.c ffi.c \
    "$home/libslurmbed.so" -Wl,-Bsymbolic,-z,pack-relative-relocs \
    -Wl,--whole-archive "$(python3-config --configdir)"/libpython3*-pic.a -Wl,--no-whole-archive \
    -Wl,--as-needed $(echo "$modules" | tr ' ' '\n' | grep '^-l') -lm
rm ffi.c python_path.h

# patchelf puts the library first, so its symbols win over those of libslurmfull and libc.
for program in srun sbatch salloc scrontab scrun slurmrestd slurmd slurmstepd; do
    if path=$(PATH=$PATH:/usr/sbin command -v "$program"); then
        path=$(readlink -f "$path")
        patchelf --print-needed "$path" | grep -q libslurmbed ||
            patchelf --add-needed "$home/libslurmbed.so" "$path"
    elif [ "$program" != scrun ] && [ "$program" != slurmrestd ]; then
        echo "$program is not installed" >&2
        exit 1
    fi
done
