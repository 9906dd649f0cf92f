#!/bin/bash
#SBATCH --job-name=gated-job
#SBATCH --exclusive
#
# Probes the allocation's links, and starts the job's work only if they pass:
#
#     sbatch --nodes 16 gated-job.sbatch srun python train.py
#
# or put your own commands in place of the last line. A stopped job exits 1 (suspect), 2 (fault) or 3 (incomplete).
#
#   FABRIC_PROBE_PASS      the verdicts that let the job go on (default "healthy suspect")
#   FABRIC_PROBE_OPTIONS   further options for the probe, split at blanks
#   FABRIC_PROBE_RUNS      where runs are saved (default ./fabric-probe-runs)
#   FABRIC_PROBE_TIMEOUT   seconds after which mpirun gives up; keep it above the probe's deadline (default 120)
set -u

run=${FABRIC_PROBE_RUNS:-$PWD/fabric-probe-runs}/job-$SLURM_JOB_ID-${SLURM_RESTART_COUNT:-0}
read -ra options <<<"${FABRIC_PROBE_OPTIONS-}"

rm -f "$run/result.json"
mpirun --timeout "${FABRIC_PROBE_TIMEOUT:-120}" --map-by ppr:1:node --bind-to none \
  fabric-probe --per-link --out "$run" "${options[@]}" </dev/null

# mpirun has exit codes of its own, so the file decides. No file means that nothing is known.
verdict=$(sed -n 's/.*"verdict": *"\([a-z]*\)".*/\1/p' "$run/result.json" 2>/dev/null | head -n 1)
verdict=${verdict:-incomplete}

if [[ " ${FABRIC_PROBE_PASS:-healthy suspect} " != *" $verdict "* ]]; then
  echo "fabric-probe: the verdict is $verdict, so the job's work was not started; see $run" >&2
  if [[ $verdict == fault ]]; then
    hosts=$(fabric-probe report "$run" --slurm exclude)
    [[ -z $hosts ]] || echo "fabric-probe: submit again with --exclude='$hosts'" >&2
    exit 2
  fi
  [[ $verdict == suspect ]] && exit 1
  exit 3
fi

"$@"
