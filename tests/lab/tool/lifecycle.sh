# shellcheck shell=bash disable=SC2154,SC2034  # variables are shared with state.sh
# up, status and down.

# Fills in what a leaf-spine lab was not told, and refuses its options for a flat one.
settle_fabric_shape() {
  if ((leaves == 1)); then
    if ((spines + cables > 0)) || [[ $uplink_rate != none ]]; then
      usage_error "--spines, --cables and --uplink-rate need --leaves of 2 or more"
    fi
    return
  fi
  ((leaves <= nodes)) || usage_error "--leaves $leaves needs at least as many --nodes, not $nodes"
  [[ $rate != none || $uplink_rate == none ]] || usage_error "--uplink-rate cannot go with --rate none"
  ((spines > 0)) || spines=2
  ((cables > 0)) || cables=1
  [[ $uplink_rate != none ]] || uplink_rate=$rate
}

parse_up_options() {
  while (($# > 0)); do
    case $1 in
      --nodes) nodes=${2-} && check_number "$1" "$nodes" 1 16 ;;
      --rails) rails=${2-} && check_number "$1" "$rails" 1 8 ;;
      --leaves) leaves=${2-} && check_number "$1" "$leaves" 1 16 ;;
      --spines) spines=${2-} && check_number "$1" "$spines" 1 8 ;;
      --cables) cables=${2-} && check_number "$1" "$cables" 1 4 ;;
      --uplink-rate)
        uplink_rate=${2-}
        [[ $uplink_rate =~ ^[1-9][0-9]{0,4}mbit$ ]] ||
          usage_error "--uplink-rate must be like 20mbit, not '$uplink_rate'"
        ;;
      --cpus) cpus=${2-} && check_number "$1" "$cpus" 1 16 ;;
      --rate)
        rate=${2-}
        [[ $rate =~ ^(none|[1-9][0-9]{0,4}mbit)$ ]] || usage_error "--rate must be like 20mbit, or none, not '$rate'"
        ;;
      --pcie) pcie=yes && shift && continue ;;
      *) usage_error "unknown option '$1' for ./dev lab up" ;;
    esac
    shift 2
  done
  settle_fabric_shape
}

# The pid of an `up` that is still booting this lab, if any.
booting_pid() {
  local pid
  [[ -s $state_dir/up.pid ]] && read -r pid <"$state_dir/up.pid" &&
    grep -qzE '/tool/lab$' "/proc/$pid/cmdline" 2>/dev/null && echo "$pid"
}

lab_up() {
  local index
  parse_up_options "$@"
  [[ $(uname -m) == x86_64 ]] || die "the lab's guests run this machine's programs, so it must be x86-64"
  ! (lab_is_up) || die "the lab is already up; stop it with ./dev lab down"
  ! booting_pid >/dev/null || die "the lab is already being started, by pid $(booting_pid)"
  install_packages lab
  remove_lab
  mkdir -m 755 "$state_dir" "$shared_dir"
  echo $$ >"$state_dir/up.pid"
  trap remove_lab EXIT
  trap 'exit 130' INT TERM HUP
  prepare_kernel
  if kvm_works; then accelerator=kvm; fi
  say "Booting $nodes nodes with $rails rails each ($accelerator)."
  save_shape
  build_initrd
  create_network
  for ((index = 0; index < nodes; index++)); do start_guest "$index"; done
  for ((index = 0; index < nodes; index++)); do await_guest "$index"; done
  touch "$state_dir/faults" "$state_dir/ready"
  rm "$state_dir/up.pid"
  trap - EXIT
  say "The lab is up after $SECONDS s."
}

lab_status() {
  (($# == 0)) || usage_error "./dev lab status takes no arguments"
  if ! lab_is_up; then
    if [[ -e $state_dir ]]; then echo "state: not ready (./dev lab down clears it)"; else echo "state: down"; fi
    return 1
  fi
  echo "state: up"
  sed 's/=/: /' "$state_dir/shape"
  echo "shared: $shared_dir"
  sed 's/^/fault: /' "$state_dir/faults"
}

remove_lab() {
  stop_guests
  stop_switch_lldpds
  remove_routers
  if namespace_exists; then ip netns delete "$lab_name"; fi
  rm -rf "$state_dir"
}

lab_down() {
  (($# == 0)) || usage_error "./dev lab down takes no arguments"
  ! booting_pid >/dev/null || die "the lab is still being started; interrupt pid $(booting_pid) to stop it"
  remove_lab
}
