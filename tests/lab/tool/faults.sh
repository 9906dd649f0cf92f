# shellcheck shell=bash disable=SC2154  # variables come from state.sh
# Injecting faults, and undoing them.

declare -A fault_arguments=(
  [loss]="CABLE DIRECTION SHARE" [slow]="CABLE DIRECTION SHARE" [slow-rail]="RAIL SHARE" [slow-all]="SHARE"
  [down]="CABLE" [flap]="CABLE [SECONDS]" [blackhole]="CABLE [DIRECTION]" [mtu]="CABLE [BYTES]" [aer]="LINK [COUNT]"
  [kill]="NODE [SIGNAL]" [freeze]="NODE" [thaw]="NODE" [memlock]="NODE [BYTES]" [rename]="LINK NAME"
  [missing]="LINK" [full-disk]="NODE" [silent-routers]="[all|spines]" [unnumbered]=""
)

# Only nodes that were changed inside are visited by heal, which keeps it quick.
mark_for_healing() { touch "$state_dir/n$1.changed"; }

change_node() {
  mark_for_healing "$node"
  node_control "$node" "$@"
}

require_shaping() { [[ $rate != none ]] || die "a share of the rate needs a lab brought up with a --rate"; }

# drop_on_cable DIRECTION [MATCH]
drop_on_cable() {
  local direction
  parse_direction "$1"
  for direction in "${directions[@]}"; do drop_packets "$port-$direction" "${2-}"; done
}

# set_cable_carrier on|off
set_cable_carrier() {
  if is_uplink "$port"; then
    set_uplink_carrier "$port" "$1"
  else
    require_thawed "$node"
    mark_for_healing "$node"
    set_carrier "$node" "$rail" "$1"
  fi
}

fault_loss() {
  parse_share "$2"
  drop_on_cable "$1" "numgen random mod 1000000 <= $((share_ppm - 1))"
}

fault_slow() {
  parse_direction "$1"
  parse_share "$2"
  require_shaping
  shape_queues "$share_ppm" "${directions[@]/#/$port-}"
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
  set_cable_carrier off
  is_uplink "$port" || node_control "$node" await-state "$rail" DOWN
}

fault_flap() {
  check_number "the time down" "${1:-1}" 1 3600
  set_cable_carrier off
  sleep "${1:-1}"
  set_cable_carrier on
}

fault_blackhole() { drop_on_cable "${1-both}"; }

fault_mtu() {
  check_number "the MTU" "${1:-1500}" 68 "$rail_mtu"
  drop_on_cable both "meta length > ${1:-1500}"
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
  case ${expected[0]-} in
    CABLE) parse_cable "$2" && arguments=("${@:3}") ;;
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
  for port in $(all_ports) $(all_uplinks); do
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
  heal_uplinks
  for ((index = 0; index < nodes; index++)); do
    [[ ! -e $state_dir/n$index.changed ]] || heal_node "$index"
    heal_lldp "$index"
  done
  stop_switch_lldpds
  : >"$state_dir/faults"
}
