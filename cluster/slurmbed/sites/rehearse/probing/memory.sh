#!/bin/sh
# A rehearsal's job that uses an eighth of the 512 MB that it asks for.
dd if=/dev/zero of=/dev/null bs=64M count=1
