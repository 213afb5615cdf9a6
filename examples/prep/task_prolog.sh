#!/bin/sh
# The site's own TaskProlog. It follows `scratch` in the stack, and so sees what that has set.
echo "export TMPDIR=$SCRATCH"
