#!/bin/bash
#SBATCH --job-name=gated-job
#SBATCH --exclusive
#SBATCH --requeue
#SBATCH --open-mode=append
#
# Probes the allocation's links, and starts the job's work only on nodes that pass. With one node to spare:
#
#     FABRIC_PROBE_NEED=16 sbatch --nodes 17 gated-job.sbatch srun python train.py
#
# or put your own commands in place of the last line. Where too few nodes pass, the job goes back to the queue without
# the bad ones. A job that stops exits 1 (suspect), 2 (fault) or 3 (incomplete).
#
#   FABRIC_PROBE_NEED      the nodes that the work needs; the rest are spares (default: all)
#   FABRIC_PROBE_REQUEUES  how often the job may go back to the queue (default 2)
#   FABRIC_PROBE_PASS      the verdicts that let the job go on without enough good nodes (default "healthy suspect")
#   FABRIC_PROBE_OPTIONS   further options for the probe, split at blanks
#   FABRIC_PROBE_RUNS      where runs are saved (default ./fabric-probe-runs)
#   FABRIC_PROBE_TIMEOUT   seconds after which mpirun gives up; keep it above the probe's deadline (default 120)
#   FABRIC_PROBE_LAUNCHER  in place of Open MPI's mpirun and its options, split at blanks: "mpiexec -ppn 1" for MPICH
set -u

restarts=${SLURM_RESTART_COUNT:-0}
need=${FABRIC_PROBE_NEED:-$SLURM_JOB_NUM_NODES}
run=${FABRIC_PROBE_RUNS:-$PWD/fabric-probe-runs}/job-$SLURM_JOB_ID-$restarts
read -ra options <<<"${FABRIC_PROBE_OPTIONS-}"

say() { echo "fabric-probe: $*" >&2; }

if [[ ! $need =~ ^[1-9][0-9]*$ ]] || ((need > SLURM_JOB_NUM_NODES)); then
  say "FABRIC_PROBE_NEED is '$need', and must be from 1 to the job's $SLURM_JOB_NUM_NODES nodes"
  exit 3
fi

# Sets Slurm's variables as for a job of these nodes, which mpirun and most launchers read. srun does not, so a wrapper
# keeps it off the others. Slurm cannot take back the node that runs this script, so the spares stay allocated.
confine_to() {
  local others wrappers
  others=$(scontrol show hostnames | grep -Fxv -f <(scontrol show hostnames "$1") | paste -sd,)
  if (($(tr , '\n' <<<"$others" | grep -c .) != SLURM_JOB_NUM_NODES - need)); then
    say "$1 are not this job's nodes; where the probe does not get Slurm's names, set FABRIC_PROBE_HOST"
    exit 3
  fi
  say "the work runs on $1, and not on $others"
  wrappers=$(mktemp -d) || exit 3
  # shellcheck disable=SC2064  # the name is wanted as it is now
  trap "rm -rf '$wrappers'" EXIT
  printf '#!/bin/bash\nexec %q --exclude=%q "$@"\n' "$(command -v srun)" "$others" >"$wrappers/srun"
  chmod +x "$wrappers/srun"
  if [[ -n ${SLURM_NTASKS-} ]]; then
    export SLURM_NTASKS=$((SLURM_NTASKS * need / SLURM_JOB_NUM_NODES))
    export SLURM_NPROCS=$SLURM_NTASKS
  fi
  export PATH=$wrappers:$PATH SLURM_JOB_NODELIST=$1 SLURM_NODELIST=$1 SLURM_JOB_NUM_NODES=$need SLURM_NNODES=$need
  export SLURM_TASKS_PER_NODE="${SLURM_TASKS_PER_NODE%%[(,]*}(x$need)"
  export SLURM_JOB_CPUS_PER_NODE="${SLURM_JOB_CPUS_PER_NODE%%[(,]*}(x$need)"
}

# Only a pending job's exclusions can change, so this script outlives the SIGTERM of its own requeue to change them.
# Slurm does not start the job again while the script runs.
requeue_without() {
  local excluded
  excluded=$(scontrol --oneliner show job "$SLURM_JOB_ID" | sed -n 's/.* ExcNodeList=\([^ (]*\) .*/\1/p')
  trap '' TERM
  scontrol requeue "$SLURM_JOB_ID" || return
  say "back to the queue, without $1 (try $((restarts + 1)) of ${FABRIC_PROBE_REQUEUES:-2})"
  scontrol update "JobId=$SLURM_JOB_ID" "ExcNodeList=${excluded:+$excluded,}$1" ||
    say "Slurm would not exclude them, so the job may get them again"
}

if ! rm -f "$run/result.json"; then
  say "an earlier run's verdict cannot be removed from $run, so the job's work was not started"
  exit 3
fi
limit_s=${FABRIC_PROBE_TIMEOUT:-120}
read -ra launcher <<<"${FABRIC_PROBE_LAUNCHER:-mpirun --timeout $limit_s --map-by ppr:1:node --bind-to none}"
# The launcher's srun would take these over, and show the probe only one task's GPUs. MPICH has no --timeout.
env -u SLURM_GPUS_PER_TASK -u SLURM_NTASKS_PER_GPU -u SLURM_GPU_BIND -u SLURM_TRES_PER_TASK -u SLURM_TRES_BIND \
  "MPIEXEC_TIMEOUT=$limit_s" "${launcher[@]}" \
  fabric-probe --per-link --out "$run" "${options[@]}" </dev/null

# mpirun has exit codes of its own, so the file decides. No file means that nothing is known.
verdict=$(sed -n 's/.*"verdict": *"\([a-z]*\)".*/\1/p' "$run/result.json" 2>/dev/null | head -n 1)
[[ " ${FABRIC_PROBE_PASS:-healthy suspect} " == *" ${verdict:-incomplete} "* ]] && passes=true || passes=false

if ((need < SLURM_JOB_NUM_NODES)) && [[ -n $verdict ]] && good=$(fabric-probe report "$run" --slurm use --need "$need"); then
  confine_to "$good"
elif ! $passes; then
  say "the verdict is ${verdict:-incomplete}, so the job's work was not started; see $run"
  bad=$([[ -z $verdict ]] || fabric-probe report "$run" --slurm avoid)
  if [[ -n $bad ]] && ! { ((restarts < ${FABRIC_PROBE_REQUEUES:-2})) && requeue_without "$bad"; }; then
    say "submit again with --exclude='$bad'"
  fi
  [[ $verdict == fault ]] && exit 2
  [[ $verdict == suspect ]] && exit 1
  exit 3
elif ((need < SLURM_JOB_NUM_NODES)); then
  # The verdict passes though too few nodes are beyond doubt: those that no finding touches come first.
  bad=$([[ -z $verdict ]] || fabric-probe report "$run" --slurm avoid)
  doubtful=$([[ -z $bad ]] || scontrol show hostnames "$bad")
  confine_to "$({ scontrol show hostnames | grep -Fxv -e "$doubtful"; echo "$doubtful"; } | head -n "$need" | paste -sd,)"
fi

"$@"
