#!/bin/sh
# The batch script: job.sh DIR CWD PROGRAM [ARG...]
# Slurm soon forgets a job that has ended, so the outcome is kept in DIR.
dir=$1
exec <"$dir/prompt" 2>>"$dir/stderr"
# Should Slurm ever run this twice, the command still runs once.
set -C
exec >"$dir/stdout"
echo "$SLURM_JOB_ID" >>"$dir/id"
# A command that was cancelled or ran out of time has not succeeded, whatever it says.
trap 'exit 143' TERM
cd "$2" && shift 2 && (exec "$@")
code=$?
echo $code >"$dir/exit.new" && mv "$dir/exit.new" "$dir/exit" && exit $code
