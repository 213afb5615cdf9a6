#!/bin/sh
# Build the binding to Lua 5.1 into the folder given, by default the one Python searches.
set -eu
target=${1:-/usr/lib/python3/dist-packages}
mkdir -p "$target"
# shellcheck disable=SC2046
gcc -O2 -Wall -Werror -shared -fPIC -s $(python3-config --includes) -I/usr/include/lua5.1 \
    lua.c -llua5.1 -o "$target/_slurmbed_lua$(python3-config --extension-suffix)"
PYTHONPATH=$target python3 -c \
    'import sys, _slurmbed_lua; _slurmbed_lua.run(sys.stdin.buffer.read(), None)' < lua_probe.lua
