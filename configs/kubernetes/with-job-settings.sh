#!/bin/bash
# Usage: with-job-settings.sh SSHD [OPTION...]
#
# Starts a worker's sshd so that its sessions, and so the ranks, keep the container's settings. Otherwise the probe
# would lose NCCL_IB_*, and test another GID, traffic class or set of adapters than the job uses.
set -euo pipefail

kept='^((NCCL|FABRIC_PROBE|CUDA|OMPI|OPAL|UCX|I_MPI)_.*|PATH|LD_LIBRARY_PATH)$'

# sshd heeds only its first SetEnv, so that one holds them all.
settings=
for name in $(compgen -e); do
  [[ $name =~ $kept ]] || continue
  value=${!name//\\/\\\\}
  settings+=" \"$name=${value//\"/\\\"}\""
done
exec "$@" -o "SetEnv$settings"
