# shellcheck shell=bash disable=SC2154  # variables come from state.sh
# The routers of a leaf-spine lab, each in a namespace of its own. Leaf 0 and its uplink 2 are wired as
#
#   bridge leaf0 - veth leaf0-gw = hosts [leaf0] uplink2 = veth leaf0u2-rx - bridge leaf0u2
#                                                    - veth leaf0u2-tx = leaf0u2 [spine]
#
# So an uplink passes through the lab's main namespace, where it is shaped and harmed just as a host's link is.

# The fields of fib_multipath_hash_fields: addresses and ports, and for a leaf the protocol too. With one hash on both
# tiers, a spine would only get packets that all choose the same one of its parallel cables.
leaf_hash_fields=0x37
spine_hash_fields=0x33

router_namespace() { echo "$lab_name.$1"; }

# configure_router NAME: runs the ip commands on standard input.
configure_router() { ip -netns "$(router_namespace "$1")" -batch -; }

all_uplinks() {
  local leaf uplink
  for ((leaf = 0; leaf < leaves * rails; leaf++)); do
    for ((uplink = 0; uplink < spines * cables; uplink++)); do echo "leaf${leaf}u$uplink"; done
  done
}

host_subnet() { echo "10.77.$(($1 + 1)).0/24"; }

# leaf_address LEAF UPLINK, and spine_address likewise: the two ends of an uplink's /30.
leaf_address() { echo "10.78.$1.$(($2 * 4 + 1))"; }
spine_address() { echo "10.78.$1.$(($2 * 4 + 2))"; }

# The rows of the cabling plan. Ports have the names of their interfaces, which is what RFC 5837 would give.
list_switch_links() {
  local leaf uplink ends
  for ((leaf = 0; leaf < leaves * rails; leaf++)); do
    for ((uplink = 0; uplink < spines * cables; uplink++)); do
      ends=leaf$leaf,uplink$uplink,spine$((uplink / cables)),leaf${leaf}u$uplink
      echo ",,,$ends,$(leaf_address "$leaf" "$uplink"),$(spine_address "$leaf" "$uplink")"
    done
  done
}

# create_router NAME HASH_FIELDS
create_router() {
  create_namespace "$(router_namespace "$1")"
  ip netns exec "$(router_namespace "$1")" sh -ec "cd /proc/sys/net/ipv4
    echo 1 >ip_forward
    echo 3 >fib_multipath_hash_policy
    echo $2 >fib_multipath_hash_fields
    echo 1 >icmp_errors_use_inbound_ifaddr
    echo 0 >conf/all/rp_filter
    echo 0 >conf/default/rp_filter" || die "a leaf-spine lab needs Linux 5.14 or later, with multipath routing"
}

# plug_router ROUTER INTERFACE ADDRESS BRIDGE BRIDGE_PORT
plug_router() {
  printf '%s\n' "link add name $5 type veth peer name $2 netns $(router_namespace "$1")" \
    "link set $5 mtu $rail_mtu master $4 up" | ip -netns "$lab_name" -batch -
  printf '%s\n' "address add $3 dev $2" "link set $2 mtu $rail_mtu up" | configure_router "$1"
}

create_routers() {
  local spine leaf uplink port
  ((spines > 0)) || return 0
  for ((spine = 0; spine < spines; spine++)); do create_router "spine$spine" "$spine_hash_fields"; done
  for ((leaf = 0; leaf < leaves * rails; leaf++)); do
    create_router "leaf$leaf" "$leaf_hash_fields"
    plug_router "leaf$leaf" hosts "10.77.$((leaf + 1)).254/24" "leaf$leaf" "leaf$leaf-gw"
    for ((uplink = 0; uplink < spines * cables; uplink++)); do
      port=leaf${leaf}u$uplink
      ip -netns "$lab_name" link add name "$port" up type bridge mcast_snooping 0
      plug_router "leaf$leaf" "uplink$uplink" "$(leaf_address "$leaf" "$uplink")/30" "$port" "$port-rx"
      plug_router "spine$((uplink / cables))" "$port" "$(spine_address "$leaf" "$uplink")/30" "$port" "$port-tx"
    done
  done
  update_routes
}

# live_uplinks LEAF SPINE: the numbers of the cables between the two that have a carrier.
live_uplinks() {
  local uplink
  for ((uplink = $2 * cables; uplink < ($2 + 1) * cables; uplink++)); do
    [[ -e $state_dir/leaf$1u$uplink.down ]] || echo "$uplink"
  done
}

# describe_route LEAF GATEWAY...: the route to a leaf's hosts.
describe_route() {
  local gateways=("${@:2}")
  if (($# > 1)); then
    echo "route replace $(host_subnet "$1") ${gateways[*]/#/nexthop via }"
  else
    echo "route replace unreachable $(host_subnet "$1")"
  fi
}

describe_spine_routes() {
  local spine=$1 leaf uplink gateways
  for ((leaf = 0; leaf < leaves * rails; leaf++)); do
    gateways=()
    for uplink in $(live_uplinks "$leaf" "$spine"); do gateways+=("$(leaf_address "$leaf" "$uplink")"); done
    describe_route "$leaf" "${gateways[@]}"
  done
}

describe_leaf_routes() {
  local leaf=$1 far_leaf spine uplink gateways
  for ((far_leaf = 0; far_leaf < leaves * rails; far_leaf++)); do
    ((far_leaf != leaf)) || continue
    gateways=()
    for ((spine = 0; spine < spines; spine++)); do
      [[ -n $(live_uplinks "$far_leaf" "$spine") ]] || continue
      for uplink in $(live_uplinks "$leaf" "$spine"); do gateways+=("$(spine_address "$leaf" "$uplink")"); done
    done
    describe_route "$far_leaf" "${gateways[@]}"
  done
}

# Does a routing protocol's job: no route uses a cable without carrier, or a spine that has lost the far leaf.
update_routes() {
  local index
  for ((index = 0; index < spines; index++)); do describe_spine_routes "$index" | configure_router "spine$index"; done
  for ((index = 0; index < leaves * rails; index++)); do
    describe_leaf_routes "$index" | configure_router "leaf$index"
  done
}

# set_uplink_carrier PORT on|off
set_uplink_carrier() {
  local state=up
  if [[ $2 == on ]]; then rm -f "$state_dir/$1.down"; else state=down && touch "$state_dir/$1.down"; fi
  printf "link set %s $state\n" "$1-tx" "$1-rx" | ip -netns "$lab_name" -batch -
  update_routes
}

# change_trace_answers ROUTER RULE: applies an nftables rule to the router's own "time exceeded" messages.
change_trace_answers() {
  touch "$state_dir/$1.answers"
  ip netns exec "$(router_namespace "$1")" nft -f - <<EOF
add table ip answers
add chain ip answers output { type filter hook output priority 0; }
add rule ip answers output icmp type time-exceeded $2
EOF
}

require_routers() { ((spines > 0)) || usage_error "a lab has routers only when brought up with --leaves"; }

fault_silent_routers() {
  local index
  [[ ${1-all} =~ ^(all|spines)$ ]] || usage_error "'$1' is neither all nor spines"
  require_routers
  for ((index = 0; index < spines; index++)); do change_trace_answers "spine$index" drop; done
  [[ ${1-all} == all ]] || return 0
  for ((index = 0; index < leaves * rails; index++)); do change_trace_answers "leaf$index" drop; done
}

fault_unnumbered() {
  local index from_uplink='ip saddr 10.78.0.0/16'
  require_routers
  for ((index = 0; index < spines; index++)); do
    change_trace_answers "spine$index" "$from_uplink ip saddr set 10.79.1.$((index + 1))"
  done
  for ((index = 0; index < leaves * rails; index++)); do
    change_trace_answers "leaf$index" "$from_uplink ip saddr set 10.79.0.$((index + 1))"
  done
}

heal_uplinks() {
  local port path
  for path in "$state_dir"/*.answers; do
    [[ -e $path ]] || continue
    ip netns exec "$(router_namespace "$(basename "$path" .answers)")" nft delete table ip answers
    rm "$path"
  done
  for port in $(all_uplinks); do
    [[ ! -e $state_dir/$port.down ]] || set_uplink_carrier "$port" on
  done
}

# Goes by the namespaces' names, so that it also clears what a killed `up` left.
remove_routers() {
  local path
  for path in "/run/netns/$(router_namespace '')"*; do
    [[ ! -e $path ]] || ip netns delete "${path##*/}"
  done
}
