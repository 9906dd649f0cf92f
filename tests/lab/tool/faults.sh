# shellcheck shell=bash disable=SC2154  # variables come from state.sh
# Injecting faults, and undoing them.

declare -A fault_arguments=(
  [loss]="LINK DIRECTION SHARE" [slow]="LINK DIRECTION SHARE" [slow-rail]="RAIL SHARE" [slow-all]="SHARE"
  [down]="LINK" [flap]="LINK [SECONDS]" [blackhole]="LINK" [mtu]="LINK [BYTES]" [aer]="LINK [COUNT]"
  [kill]="NODE [SIGNAL]" [freeze]="NODE" [thaw]="NODE" [memlock]="NODE [BYTES]" [rename]="LINK NAME"
  [missing]="LINK" [full-disk]="NODE"
)

# Only nodes that were changed inside are visited by heal, which keeps it quick.
mark_for_healing() { touch "$state_dir/n$1.changed"; }

change_node() {
  mark_for_healing "$node"
  node_control "$node" "$@"
}

require_shaping() { [[ $rate != none ]] || die "a share of the rate needs a lab brought up with a --rate"; }

drop_both_ways() {
  drop_packets "n${node}r$rail-tx" "$@"
  drop_packets "n${node}r$rail-rx" "$@"
}

fault_loss() {
  local direction
  parse_direction "$1"
  parse_share "$2"
  for direction in "${directions[@]}"; do
    drop_packets "n${node}r$rail-$direction" "numgen random mod 1000000 <= $((share_ppm - 1))"
  done
}

fault_slow() {
  parse_direction "$1"
  parse_share "$2"
  require_shaping
  shape_queues "$share_ppm" "${directions[@]/#/n${node}r$rail-}"
}

# slow_matching_ports PATTERN SHARE
slow_matching_ports() {
  local ports
  parse_share "$2"
  require_shaping
  mapfile -t ports < <(all_ports | grep "$1")
  shape_ports "$share_ppm" "${ports[@]}"
}

fault_slow_rail() {
  check_number "the rail" "$1" 0 $((rails - 1))
  slow_matching_ports "r$1\$" "$2"
}

fault_slow_all() { slow_matching_ports . "$1"; }

fault_down() {
  require_thawed "$node"
  mark_for_healing "$node"
  set_carrier "$node" "$rail" off
  node_control "$node" await-state "$rail" DOWN
}

fault_flap() {
  check_number "the time down" "${1:-1}" 1 3600
  require_thawed "$node"
  mark_for_healing "$node"
  set_carrier "$node" "$rail" off
  sleep "${1:-1}"
  set_carrier "$node" "$rail" on
}

fault_blackhole() { drop_both_ways ""; }

fault_mtu() {
  check_number "the MTU" "${1:-1500}" 68 "$rail_mtu"
  drop_both_ways "meta length > ${1:-1500}"
}

fault_aer() {
  check_number "the count" "${1:-1}" 1 1000
  [[ $pcie == yes ]] || die "PCIe errors need a lab brought up with --pcie"
  node_control "$node" aer "$rail" "${1:-1}"
}

fault_kill() {
  local signal=${1:-KILL}
  if [[ $signal != [A-Z]* ]] || ! kill -l "$signal" &>/dev/null; then usage_error "no signal '$signal'"; fi
  change_node signal-ranks "${signal#SIG}"
}

fault_freeze() {
  mark_for_healing "$node"
  touch "$state_dir/n$node.frozen"
  kill -STOP "$(guest_pid "$node")"
}

fault_thaw() {
  kill -CONT "$(guest_pid "$node")"
  rm -f "$state_dir/n$node.frozen"
}

fault_memlock() {
  check_number "the limit" "${1:-4096}" 0 1073741824
  change_node memlock "${1:-4096}"
}

fault_rename() {
  [[ $1 =~ ^[a-zA-Z][a-zA-Z0-9_]{0,30}$ ]] || usage_error "'$1' is not a device name; write it like mlx5_7"
  change_node rename "$rail" "$1"
}

fault_missing() { change_node remove "$rail"; }

fault_full_disk() { change_node full-disk; }

lab_fault() {
  local kind=${1:-none} expected required arguments=("${@:2}")
  [[ -v fault_arguments[$kind] ]] || usage_error "unknown fault '${1-}'; see ./dev lab --help"
  read -ra expected <<<"${fault_arguments[$kind]}"
  read -ra required <<<"${fault_arguments[$kind]%%\[*}"
  ((${#arguments[@]} >= ${#required[@]} && ${#arguments[@]} <= ${#expected[@]})) ||
    usage_error "usage: ./dev lab fault $kind ${fault_arguments[$kind]}"
  require_lab
  case ${expected[0]} in
    LINK) parse_link "$2" && arguments=("${@:3}") ;;
    NODE) parse_node "$2" && arguments=("${@:3}") ;;
  esac
  "fault_${kind//-/_}" "${arguments[@]}"
  echo "$*" >>"$state_dir/faults"
}

lab_unshape() {
  local port
  (($# == 0)) || usage_error "./dev lab unshape takes no arguments"
  require_lab
  if [[ $rate == none ]] || grep -qx unshaped "$state_dir/faults"; then return 0; fi
  for port in $(all_ports); do
    printf 'qdisc delete dev %s root\n' "$port-tx" "$port-rx"
  done | tc -netns "$lab_name" -batch -
  echo unshaped >>"$state_dir/faults"
}

heal_node() {
  local node=$1 rail
  fault_thaw
  for ((rail = 0; rail < rails; rail++)); do set_carrier "$node" "$rail" on; done
  node_control "$node" heal || die "could not heal n$node; start again with ./dev lab down and up"
  rm "$state_dir/n$node.changed"
}

lab_heal() {
  local index
  (($# == 0)) || usage_error "./dev lab heal takes no arguments"
  require_lab
  reset_network
  for ((index = 0; index < nodes; index++)); do
    [[ ! -e $state_dir/n$index.changed ]] || heal_node "$index"
    heal_lldp "$index"
  done
  stop_switch_lldpds
  : >"$state_dir/faults"
}
