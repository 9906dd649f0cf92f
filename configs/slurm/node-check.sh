#!/bin/bash
# Drains this node when `fabric-probe local` confirms a fault in it. In slurm.conf, either or both:
#
#     Prolog=/usr/share/fabric-probe/slurm/node-check.sh
#     HealthCheckProgram=/usr/share/fabric-probe/slurm/node-check.sh
#     HealthCheckInterval=300
#
# Slurm drains a node whose Prolog fails for any reason, so all else exits 0: a suspect or incomplete result, a missing
# program, a bad config file, a crash, a time-out. Those go to syslog. It never resumes a node.
#
# Slurm passes on no environment. Set these in /etc/default/fabric-probe:
#
#   PATH                         where fabric-probe and scontrol are, if not in the usual places
#   FABRIC_PROBE_LOCAL_OPTIONS   further options for the check, split at blanks
#   FABRIC_PROBE_LOCAL_STATE     where counters are kept between checks (default /var/lib/fabric-probe/local)
#   FABRIC_PROBE_LOCAL_TIMEOUT   seconds (default 5)

export PATH=${PATH:+$PATH:}/usr/local/bin:/usr/bin:/bin
defaults=${FABRIC_PROBE_DEFAULTS:-/etc/default/fabric-probe}
node=${SLURMD_NODENAME:-${HOSTNAME%%.*}}
readonly confirmed_fault=42 # no shell error gives this status

log() {
  echo "fabric-probe: $*" >&2
  timeout 1 logger --tag fabric-probe -- "$*" 2>/dev/null
}

# Leaves the reason that an administrator or another check gave.
drain() {
  [[ $(timeout 2 scontrol --oneliner show node "$node") =~ \ State=[^\ ]*DRAIN ]] && return
  timeout 2 scontrol update "NodeName=$node" State=DRAIN "Reason=$1" || log "could not drain $node"
}

# In a subshell, so that no mistake in the defaults file becomes this script's exit status.
check() (
  # shellcheck source=/dev/null
  [[ ! -r $defaults ]] || . "$defaults"
  read -ra options <<<"${FABRIC_PROBE_LOCAL_OPTIONS-}"
  # Files, not pipes: a check that is stuck in a driver cannot be killed, and would hold a pipe open.
  scratch=$(mktemp -d) || exit
  trap 'rm -rf "$scratch"' EXIT
  timeout --signal KILL "${FABRIC_PROBE_LOCAL_TIMEOUT:-5}" fabric-probe local --slurm reason \
    --state "${FABRIC_PROBE_LOCAL_STATE:-/var/lib/fabric-probe/local}" "${options[@]}" \
    </dev/null >"$scratch/reason" 2>"$scratch/errors"
  status=$?
  reason=$(head -n 1 "$scratch/reason")
  if ((status == 2)) && [[ $reason == "fabric-probe: "* ]]; then
    log "draining $node: ${reason#*: }"
    drain "$reason"
    exit "$confirmed_fault"
  fi
  if ((status != 0)) || [[ -s $scratch/errors ]]; then
    log "$node is not drained; 'fabric-probe local' exited $status. $(head -n 1 "$scratch/errors")"
  fi
)

check
# A failed Prolog also sends the job that was about to start back to the queue, held unless nohold_on_prolog_fail.
(($? == confirmed_fault)) && exit 1
exit 0
