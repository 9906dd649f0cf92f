#!/bin/bash
# Usage: run-mpijob.sh [--replace] mpijob.yaml
#
# Creates the MPIJob, waits for it, prints the report and deletes the job. An MPIJob's own deadline is its launcher's,
# which starts once every worker is ready. So while one worker finds no node, the others hold their GPUs without end.
#
# Exits with 0 for a healthy fabric, 1 where the job failed (the report says why), and 3 where it did not start or end
# in time. A job of the same name is left alone, unless --replace is given.
#
#   FABRIC_PROBE_START_LIMIT   seconds for the workers and the launcher to start (600)
#   FABRIC_PROBE_RUN_LIMIT     seconds for the probe after that (2500)
set -euo pipefail

start_limit_s=${FABRIC_PROBE_START_LIMIT:-600}
run_limit_s=${FABRIC_PROBE_RUN_LIMIT:-2500}

give_up() {
  echo "run-mpijob.sh: $2" >&2
  exit "$1"
}

# Not --request-timeout, which makes kubectl forget a pod's service account.
kube() { timeout 60 kubectl "$@"; }

# await SECONDS PATTERN: waits for one of the job's true conditions to match, and leaves them all in $conditions.
await() {
  local deadline=$((SECONDS + $1))
  until
    conditions=$(kube get "$job" --output 'jsonpath={.status.conditions[?(@.status=="True")].type}') || true
    [[ $conditions =~ $2 ]]
  do
    ((SECONDS < deadline)) || return 1
    sleep 2
  done
}

replace=no
if [[ ${1-} == --replace ]]; then replace=yes && shift; fi
[[ $# == 1 && -r $1 ]] || give_up 64 "give one readable manifest: run-mpijob.sh [--replace] mpijob.yaml"
[[ $start_limit_s:$run_limit_s =~ ^[1-9][0-9]*:[1-9][0-9]*$ ]] ||
  give_up 64 "FABRIC_PROBE_START_LIMIT and FABRIC_PROBE_RUN_LIMIT take a whole number of seconds"

[[ $replace == no ]] || kube delete --filename "$1" --ignore-not-found --wait=false >&2 ||
  give_up 3 "could not delete the earlier job"
job=
trap '[[ -z $job ]] || kube delete "$job" --ignore-not-found --wait=false >&2' EXIT
trap 'give_up 3 "stopped by a signal"' INT TERM
job=$(kube create --filename "$1" --output name) || give_up 3 "could not create the job"

await "$start_limit_s" 'Running|Succeeded|Failed' ||
  give_up 3 "$job did not start within $start_limit_s s; are enough nodes free for its workers?"
await "$run_limit_s" 'Succeeded|Failed' || true
kube logs --selector "job-name=${job#*/}-launcher" --tail=-1 || echo "run-mpijob.sh: could not read the report" >&2
case $conditions in
  *Succeeded*) ;;
  *Failed*) give_up 1 "$job failed" ;;
  *) give_up 3 "$job did not end within $run_limit_s s" ;;
esac
