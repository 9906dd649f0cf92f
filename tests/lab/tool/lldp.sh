# shellcheck shell=bash disable=SC2154  # variables come from state.sh
# Real LLDP: one lldpd in the lab's namespace plays each of a node's leaves, and another listens inside the node.

# start_switch_lldpd LEAF RAIL: announces the leaf and its ports as ./dev lab map names them.
start_switch_lldpd() {
  local files=$state_dir/leaf$1-lldpd index taps=
  [[ ! -e $files.pid ]] || return 0
  {
    echo "configure system hostname leaf$1"
    echo "configure lldp tx-interval 1"
    echo "configure lldp tx-hold 100" # an emulated guest may stall for longer than the usual four intervals
    for ((index = 0; index < nodes; index++)); do
      (($(leaf_of "$index" "$2") == $1)) || continue
      taps+=${taps:+,}n${index}r$2-rx
      echo "configure ports n${index}r$2-rx lldp portidsubtype local $(switch_port_of "$index")"
    done
  } >"$files.conf"
  in_lab lldpd -I "$taps" -C "${taps%%,*}" -O "$files.conf" -u "$files.socket" -p "$files.pid" </dev/null
}

stop_switch_lldpds() {
  local pid_file pid
  for pid_file in "$state_dir"/leaf*-lldpd.pid; do
    [[ -s $pid_file ]] || continue
    read -r pid <"$pid_file"
    if [[ $(ip netns identify "$pid" 2>/dev/null) == "$lab_name" ]]; then kill "$pid"; fi
    rm -f "$pid_file"
  done
}

# node_lldpd NODE start|stop
node_lldpd() {
  local ssh
  ssh_to "$1"
  timeout 120 "${ssh[@]}" "exec $(quote "$tool_dir/../guest/lldp-control" "$2" "$rails" "$(getent passwd _lldpd)")" </dev/null
}

lab_lldp() {
  local rail
  (($# == 1)) || usage_error "usage: ./dev lab lldp NODE"
  require_lab
  parse_node "$1"
  for ((rail = 0; rail < rails; rail++)); do start_switch_lldpd "$(leaf_of "$node" "$rail")" "$rail"; done
  touch "$state_dir/n$node.lldp"
  echo "lldp $1" >>"$state_dir/faults"
  node_lldpd "$node" start
}

heal_lldp() {
  [[ -e $state_dir/n$1.lldp ]] || return 0
  node_lldpd "$1" stop
  rm "$state_dir/n$1.lldp"
}
