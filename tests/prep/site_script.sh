#!/bin/bash
# Every script of the site. It reports its call, and misbehaves as its job's comment tells it to.
name=${0##*/}
mapfile -d '' variables </proc/$$/environ
echo "$name $HOSTNAME $UID $PWD $# $(umask)" >>"/home/calls/$SLURM_SCRIPT_CONTEXT"
printf '%s\n' "${variables[@]}" >"/home/calls/env.$name"

if [[ $name == task-prolog ]]; then
    echo 'export  SPACED = "kept $AS is" '
    echo 'export TWICE=1'
    echo 'export TWICE=a=2'
    echo 'export NO_VALUE'
    echo ' export INDENTED=1'
    echo 'unset  DOOMED '
    echo 'print    from stdout'
    echo 'print from stderr' >&2
    echo 'neither'
    printf 'export LAST=unfinished'
fi

case ${SLURM_JOB_COMMENT-${COMMENT-}} in
"$name fails") exit 5 ;;
"$name dies") kill -KILL $$ ;;
"$name hangs") /bin/sleep 600 ;;
"$name lingers") /bin/sleep 600 >/dev/null 2>&1 & ;;
"all dawdle") [[ $name != prolog-[12] ]] || /bin/sleep 12 ;;
esac
