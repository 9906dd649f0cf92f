#!/bin/bash
# Submits nightly.sbatch on the idle nodes that have gone longest without a test. From cron or scrontab:
#
#     submit-nightly.sh 64 --partition gpu --mail-type FAIL
#
# The number is the most nodes to take, and further arguments go to sbatch. Idle nodes are sought in the partition
# that they name, else in all. FABRIC_PROBE_RUNS and FABRIC_PROBE_HISTORY_OPTIONS are as for nightly.sbatch.
set -uo pipefail

most=${1:?usage: submit-nightly.sh MOST_NODES [sbatch options]}
shift
runs=${FABRIC_PROBE_RUNS:-$HOME/fabric-probe-nightly}
read -ra history_options <<<"${FABRIC_PROBE_HISTORY_OPTIONS-}"
partition=${SBATCH_PARTITION-}
[[ " $* " =~ \ (-p\ ?|--partition[=\ ])([^ ]+) ]] && partition=${BASH_REMATCH[2]}

# The short state is exactly "idle" only for a node that is not drained, reserved, silent or powered down.
idle=$(sinfo --noheader --Node ${partition:+"--partition=$partition"} --format '%N %t' |
  awk '$2 == "idle" { print $1 }' | sort -u | paste -sd,) || exit 3
if [[ $idle != *,* ]]; then
  echo "fabric-probe: fewer than two nodes are idle, so no cable can be tested tonight" >&2
  exit 3
fi

mkdir -p "$runs" || exit 3
nodes=$(fabric-probe history "$runs" --with-site --next "$most" --among "$(scontrol show hostlistsorted "$idle")" \
  "${history_options[@]}") || exit 3
# Another job may take one of them first; the deadline then frees the next night's turn.
exec sbatch --nodelist "$nodes" --nodes "$(scontrol show hostnames "$nodes" | wc -l)" --deadline now+6hours "$@" \
  "$(dirname "$(readlink -f "$0")")/nightly.sbatch"
