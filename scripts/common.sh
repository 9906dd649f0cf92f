# shellcheck shell=bash
# Messages and privileges, shared by ./dev and the lab.

say() { printf '%s\n' "$*" >&2; }

die() {
  say "error: $*"
  exit 1
}

usage_error() {
  say "error: $*"
  exit 64
}

# Sets the array as_root to the prefix that runs a command as root. $1 says what root is needed for.
# shellcheck disable=SC2034  # callers read as_root
need_root() {
  as_root=()
  ((EUID != 0)) || return 0
  command -v sudo >/dev/null || die "root is needed to $1, and sudo is not installed; run this as root"
  say "Using sudo: root is needed to $1."
  as_root=(sudo "--preserve-env=FABRIC_PROBE_LAB,FABRIC_PROBE_LAB_CACHE,FABRIC_PROBE_BIN")
}
