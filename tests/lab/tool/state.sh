# shellcheck shell=bash disable=SC2034  # the other parts of the tool read these variables
# Where a lab keeps its state, and the checking of arguments against its shape.

lab_name=${FABRIC_PROBE_LAB:-fabric-probe-lab}
# `down` removes /run/$lab_name, so the name must never be that of another program's folder.
[[ $lab_name =~ ^fabric-probe-[a-z0-9-]{1,40}$ ]] ||
  usage_error "FABRIC_PROBE_LAB must be like fabric-probe-NAME, in lower case, not '$lab_name'"
state_dir=/run/$lab_name
shared_dir=$state_dir/shared
cache_dir=${FABRIC_PROBE_LAB_CACHE:-/var/cache/fabric-probe-lab}

nodes=4 rails=2 rate=20mbit pcie=no cpus=1 accelerator=tcg
leaves=1 spines=0 cables=0 uplink_rate=none # a flat lab; leaves are counted for each rail

save_shape() {
  local name
  for name in nodes rails rate leaves spines cables uplink_rate pcie cpus accelerator; do
    echo "$name=${!name}"
  done >"$state_dir/shape"
}

# leaf_of NODE RAIL: leaves are numbered rail by rail, and each has a run of nodes. guest/init does the same sum.
leaf_of() { echo $(($2 * leaves + $1 * leaves / nodes)); }

# switch_port_of NODE
switch_port_of() { echo "Ethernet1/$(($1 + 1))"; }

# Prints the recorded pid of a node's QEMU. Fails if that process is gone or the pid now belongs to another.
guest_pid() {
  local pid_file=$state_dir/n$1.pid pid
  [[ -s $pid_file ]] && read -r pid <"$pid_file" && grep -qzxF "$pid_file" "/proc/$pid/cmdline" 2>/dev/null &&
    echo "$pid"
}

# Loads the shape of the lab; fails unless it finished booting and all of its guests still run.
lab_is_up() {
  local index
  [[ -e $state_dir/ready ]] || return 1
  # shellcheck source=/dev/null
  source "$state_dir/shape"
  for ((index = 0; index < nodes; index++)); do guest_pid "$index" >/dev/null || return 1; done
}

require_lab() { lab_is_up || die "the lab is not up; start it with ./dev lab up"; }

require_thawed() { [[ ! -e $state_dir/n$1.frozen ]] || die "n$1 is frozen; resume it with ./dev lab fault thaw n$1"; }

# check_number WHAT VALUE LOWEST HIGHEST
check_number() {
  if [[ ! $2 =~ ^(0|[1-9][0-9]{0,9})$ ]] || (($2 < $3 || $2 > $4)); then
    usage_error "$1 must be a whole number from $3 to $4, not '$2'"
  fi
}

# Sets node from a name such as n1.
parse_node() {
  if [[ ! $1 =~ ^n(0|[1-9][0-9]?)$ ]] || ((BASH_REMATCH[1] >= nodes)); then
    usage_error "no node '$1'; the lab has n0 to n$((nodes - 1))"
  fi
  node=${1#n}
}

# Sets node and rail from a link such as n1:rxe0:1.
parse_link() {
  [[ $1 =~ ^([^:]+):rxe([0-9])(:1)?$ ]] || usage_error "'$1' is not a link; write it like n1:rxe0:1"
  rail=${BASH_REMATCH[2]}
  parse_node "${BASH_REMATCH[1]}"
  ((rail < rails)) || usage_error "no link '$1'; each node has rxe0 to rxe$((rails - 1))"
}

# Sets port, the stem of a cable's interface names, from a link or from an uplink such as leaf0/2.
parse_cable() {
  if [[ $1 != leaf* && $1 != spine* ]]; then
    parse_link "$1"
    port=n${node}r$rail
    return
  fi
  ((spines > 0)) || usage_error "no uplink '$1'; a lab has uplinks only when brought up with --leaves"
  [[ $1 =~ ^leaf(0|[1-9][0-9]{0,2})/(0|[1-9][0-9]{0,2})$ ]] ||
    usage_error "'$1' is not an uplink; write it like leaf0/2"
  ((BASH_REMATCH[1] < leaves * rails)) || usage_error "no uplink '$1'; the lab has leaf0 to leaf$((leaves * rails - 1))"
  ((BASH_REMATCH[2] < spines * cables)) || usage_error "no uplink '$1'; each leaf has 0 to $((spines * cables - 1))"
  port=${1/\//u}
}

is_uplink() { [[ $1 == leaf* ]]; }

# Sets directions from tx, rx or both.
parse_direction() {
  case $1 in
    tx | rx) directions=("$1") ;;
    both) directions=(tx rx) ;;
    *) usage_error "the direction must be tx, rx or both, not '$1'" ;;
  esac
}

# Sets share_ppm from a share such as 0.01.
parse_share() {
  [[ $1 =~ ^([01])(\.([0-9]{1,6}))?$ ]] || usage_error "the share must be a decimal from 0.000001 to 1, not '$1'"
  local millionths=${BASH_REMATCH[3]}000000
  share_ppm=$((BASH_REMATCH[1] * 1000000 + 10#${millionths:0:6}))
  ((share_ppm > 0 && share_ppm <= 1000000)) || usage_error "the share must be from 0.000001 to 1, not '$1'"
}
