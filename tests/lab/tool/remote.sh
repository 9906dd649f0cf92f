# shellcheck shell=bash disable=SC2154  # variables come from state.sh
# Running commands in the guests: exec and mpirun.

control_port=2222 # the second server of guest/node-control

# Quotes words for the guest's POSIX shell.
quote() {
  local word
  for word; do printf "'%s' " "${word//\'/\'\\\'\'}"; done
}

# ssh_to NODE [PORT]: sets the array ssh to the command that reaches a node.
ssh_to() {
  require_thawed "$1"
  ssh=(ip netns exec "$lab_name" ssh -F /dev/null -T -i "$state_dir/key" -o IdentitiesOnly=yes -o BatchMode=yes
    -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=ERROR -o ConnectTimeout=60
    -o ServerAliveInterval=15 -o ServerAliveCountMax=4 -p "${2:-22}" "root@$(management_address "$1")")
}

# node_control NODE ACTION...: runs an action of guest/node-control.
node_control() {
  local ssh
  ssh_to "$1" "$control_port"
  timeout 120 "${ssh[@]}" "exec /run/lab/node-control $(quote "${@:2}")" </dev/null
}

enter_working_folder() { echo "cd $(quote "$PWD") 2>/dev/null;"; }

lab_exec() {
  (($# >= 2)) || usage_error "usage: ./dev lab exec NODE CMD..."
  require_lab
  parse_node "$1"
  ssh_to "$node"
  exec "${ssh[@]}" "$(enter_working_folder) $(quote "${@:2}")"
}

# run_job NODE LIMIT_S COMMAND...: runs a launcher on a node, and passes Ctrl-C and SIGTERM on to it.
run_job() {
  local launcher_node=$1 pid_file=/run/lab/job-$$.pid client status
  ssh_to "$launcher_node"
  # In a session of its own, ssh outlives a Ctrl-C and still relays what the job prints on its way out.
  setsid timeout "$2" "${ssh[@]}" \
    "$(enter_working_folder) echo \$\$ >$pid_file; exec $(quote "${@:3}")" </dev/null &
  client=$!
  trap 'node_control "$launcher_node" signal-job "$pid_file" INT || kill "$client"' INT
  trap 'node_control "$launcher_node" signal-job "$pid_file" TERM || kill "$client"' TERM HUP
  while kill -0 "$client" 2>/dev/null; do wait "$client" || true; done
  wait "$client" && status=0 || status=$?
  if ((status == 124)); then
    say "error: mpirun on n$launcher_node outlived its own --timeout; ./dev lab heal ends what is left of the job"
    mark_for_healing "$launcher_node"
  fi
  return "$status"
}

lab_mpirun() {
  local names=() name ranks_per_node=1 timeout_s=120 slots='' pinning=(--mca btl_tcp_if_include mgmt)
  require_lab
  while (($# > 0)); do
    case $1 in
      --on) IFS=, read -ra names <<<"${2:-none}" ;;
      --ranks-per-node) ranks_per_node=${2-} && check_number "$1" "$ranks_per_node" 1 64 ;;
      --timeout) timeout_s=${2-} && check_number "$1" "$timeout_s" 1 86400 ;;
      --any-interface) pinning=() && shift && continue ;;
      *) break ;;
    esac
    shift 2 || break
  done
  (($# > 0)) || usage_error "./dev lab mpirun needs a command to run"
  ((${#names[@]} > 0)) || mapfile -t names < <(seq -f 'n%g' 0 $((nodes - 1)))
  for name in "${names[@]}"; do
    parse_node "$name"
    slots+=${slots:+,}$name:$ranks_per_node
  done
  run_job "${names[0]#n}" $((timeout_s + 30)) mpirun --timeout "$timeout_s" --host "$slots" "${pinning[@]}" "$@"
}
