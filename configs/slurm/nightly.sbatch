#!/bin/bash
#SBATCH --job-name=fabric-probe-nightly
#SBATCH --exclusive
#SBATCH --time=40
#SBATCH --no-requeue
#SBATCH --dependency=singleton
#
# Probes all pairs of as many nodes as are free, keeps the run, and prints the drain commands for a person to run.
# From cron or scrontab, with a range that ends at the partition's size:
#
#     sbatch --nodes 2-512 --deadline now+6hours nightly.sbatch
#
#   FABRIC_PROBE_RUNS      a folder that all nodes share (default ~/fabric-probe-nightly)
#   FABRIC_PROBE_OPTIONS   further options for the probe, split at blanks, such as --metrics FILE
#   FABRIC_PROBE_TIMEOUT   seconds after which mpirun gives up; keep it above the probe's deadline (default 2000)
set -u

runs=${FABRIC_PROBE_RUNS:-$HOME/fabric-probe-nightly}
run=$runs/$(date -u +%Y%m%dT%H%M%SZ)-job-$SLURM_JOB_ID
read -ra options <<<"${FABRIC_PROBE_OPTIONS-}"

mpirun --timeout "${FABRIC_PROBE_TIMEOUT:-2000}" --map-by ppr:1:node --bind-to none \
  fabric-probe --per-link --profile nightly --out "$run" "${options[@]}" </dev/null

if [[ ! -f $run/result.json ]]; then
  echo "fabric-probe: the probe left no result in $run" >&2
  exit 3
fi
# Its exit code is the verdict's, so --mail-type=FAIL mails only when there is something to read.
fabric-probe report "$run" --slurm drain
