# shellcheck shell=bash disable=SC2154  # variables come from state.sh
# The lab's network, all inside its own namespaces. Port n1r0 (node 1, rail 0) is wired as
#
#   guest NIC - tap n1r0-rx - bridge n1r0 - veth n1r0-tx = veth n1r0-sw - bridge leaf0
#
# A queue shapes only what leaves an interface, so the veth pair gives the node's sending side a queue of its own.
# That one runs on the host's clock; a shaper in the guest would stall whenever the guest is descheduled.

rail_mtu=4200 # the 4096-byte RoCE MTU and its headers

in_lab() { ip netns exec "$lab_name" "$@"; }

namespace_exists() { [[ -e /run/netns/$lab_name ]]; }

management_address() { echo "10.77.0.$(($1 + 1))"; }

all_ports() {
  local index rail
  for ((index = 0; index < nodes; index++)); do
    for ((rail = 0; rail < rails; rail++)); do echo "n${index}r$rail"; done
  done
}

describe_network() {
  local index port
  echo "link set lo up"
  echo "link add name management up type bridge mcast_snooping 0"
  echo "address add 10.77.0.254/24 dev management"
  for ((index = 0; index < nodes; index++)); do
    echo "tuntap add name n$index-mgmt mode tap"
    echo "link set n$index-mgmt master management up"
  done
  for ((index = 0; index < leaves * rails; index++)); do
    echo "link add name leaf$index up type bridge mcast_snooping 0"
  done
  for port in $(all_ports); do
    echo "link add name $port up type bridge mcast_snooping 0"
    echo "tuntap add name $port-rx mode tap"
    echo "link add name $port-tx type veth peer name $port-sw"
    echo "link set $port-rx mtu $rail_mtu master $port up"
    echo "link set $port-tx mtu $rail_mtu master $port up"
    index=${port%r*}
    echo "link set $port-sw mtu $rail_mtu master leaf$(leaf_of "${index#n}" "${port#*r}") up"
  done
}

create_namespace() {
  ip netns add "$1" || die "cannot create a network namespace; a container needs to be privileged"
  [[ ! -d /proc/sys/net/ipv6 ]] || ip netns exec "$1" sh -c 'echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6'
}

create_network() {
  create_namespace "$lab_name"
  describe_network | ip -netns "$lab_name" -batch -
  create_routers
  reset_network
}

# shape_queues SHARE_PPM QUEUE...: sets each queue (n1r0-tx, leaf0u2-rx) to that share of its full rate.
shape_queues() {
  local queue full_rate
  for queue in "${@:2}"; do
    if is_uplink "$queue"; then full_rate=$uplink_rate; else full_rate=$rate; fi
    echo "qdisc replace dev $queue root tbf rate $((${full_rate%mbit} * $1))bit burst 16k limit 8m"
  done | tc -netns "$lab_name" -batch -
}

# shape_ports SHARE_PPM PORT...: the same, in both directions.
shape_ports() {
  local ports=("${@:2}")
  shape_queues "$1" "${ports[@]/%/-tx}" "${ports[@]/%/-rx}"
}

# drop_packets QUEUE [MATCH]: drops the packets bound for a queue that match an nftables expression.
drop_packets() { in_lab nft "add rule bridge lab faults oifname \"$1\" ${2-} counter drop"; }

reset_network() {
  local ports
  in_lab nft 'flush ruleset; add table bridge lab; add chain bridge lab faults { type filter hook forward priority 0; }'
  # Routers must go on resolving each other, or a black hole in one direction would soon close the other too.
  in_lab nft 'add rule bridge lab faults oifname "leaf*" ether type arp accept'
  mapfile -t ports < <(all_ports && all_uplinks)
  [[ $rate == none ]] || shape_ports 1000000 "${ports[@]}"
}

lab_map() {
  local index rail peer_columns='' no_peer=''
  (($# == 0)) || usage_error "./dev lab map takes no arguments; it prints the map"
  require_lab
  ((spines == 0)) || { peer_columns=,peer_switch,peer_port,address,peer_address && no_peer=,,,,; }
  echo "host,device,port,switch,switch_port$peer_columns"
  for ((index = 0; index < nodes; index++)); do
    for ((rail = 0; rail < rails; rail++)); do
      echo "n$index,rxe$rail,1,leaf$(leaf_of "$index" "$rail"),$(switch_port_of "$index")$no_peer"
    done
  done
  list_switch_links
}
