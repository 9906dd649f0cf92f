#!/bin/bash
#SBATCH --job-name=fabric-probe-nightly
#SBATCH --exclusive
#SBATCH --time=40
#SBATCH --no-requeue
#SBATCH --dependency=singleton
#
# Probes all pairs of its nodes and keeps the run. Then it prints, for a person to run, the commands that drain the
# fleet's faulty nodes and resume its repaired ones. submit-nightly.sh chooses its nodes; or take as many as are free:
#
#     sbatch --nodes 2-512 --deadline now+6hours nightly.sbatch
#
#   FABRIC_PROBE_RUNS      a folder that all nodes share (default ~/fabric-probe-nightly)
#   FABRIC_PROBE_OPTIONS   further options for the probe, split at blanks, such as --metrics FILE
#   FABRIC_PROBE_HISTORY_OPTIONS   the same for `fabric-probe history`, such as --config FILE
#   FABRIC_PROBE_TIMEOUT   seconds after which mpirun gives up; keep it above the probe's deadline (default 2000)
#   FABRIC_PROBE_LAUNCHER  in place of Open MPI's mpirun and its options, split at blanks: "mpiexec -ppn 1" for MPICH
set -u

runs=${FABRIC_PROBE_RUNS:-$HOME/fabric-probe-nightly}
run=$runs/$(date -u +%Y%m%dT%H%M%SZ)-job-$SLURM_JOB_ID
read -ra options <<<"${FABRIC_PROBE_OPTIONS-}"
read -ra history_options <<<"${FABRIC_PROBE_HISTORY_OPTIONS-}"

limit_s=${FABRIC_PROBE_TIMEOUT:-2000}
read -ra launcher <<<"${FABRIC_PROBE_LAUNCHER:-mpirun --timeout $limit_s --map-by ppr:1:node --bind-to none}"
# The launcher's srun would take these over, and show the probe only one task's GPUs. MPICH has no --timeout.
env -u SLURM_GPUS_PER_TASK -u SLURM_NTASKS_PER_GPU -u SLURM_GPU_BIND -u SLURM_TRES_PER_TASK -u SLURM_TRES_BIND \
  "MPIEXEC_TIMEOUT=$limit_s" "${launcher[@]}" \
  fabric-probe --per-link --profile nightly --out "$run" "${options[@]}" </dev/null

if [[ ! -f $run/result.json ]]; then
  echo "fabric-probe: the probe left no result in $run" >&2
  exit 3
fi
fabric-probe history "$runs" --with-site --slurm resume "${history_options[@]}" 2>/dev/null
# Its exit code is the fleet's verdict, so --mail-type=FAIL mails for as long as a fault is open.
fabric-probe history "$runs" --with-site --slurm drain "${history_options[@]}"
