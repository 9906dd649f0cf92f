# shellcheck shell=bash disable=SC2154  # ./dev sets root, build.sh sets program, and need_root sets as_root
# ./dev run: the main job, on this machine's RDMA ports or else in a lab.

demo_link=n2:rxe1:1

has_rdma_ports() { compgen -G '/sys/class/infiniband/*/ports/*' >/dev/null; }

probe_this_machine() {
  local options=(--timeout 120 -np 1)
  ((EUID != 0)) || options+=(--allow-run-as-root)
  say "Probing this machine's RDMA ports. To test the cables too, give mpirun two or more hosts."
  say "\$ mpirun ${options[*]} $program --per-link $*"
  exec mpirun "${options[@]}" "$program" --per-link "$@"
}

demo_lab() { "${as_root[@]}" env FABRIC_PROBE_LAB=fabric-probe-demo "$root/tests/lab/tool/lab" "$@"; }

probe_demo_lab() {
  local status=0 lab_run=/run/fabric-probe-demo/shared/run saved_run=$root/build/demo-run
  need_root "give the lab a network namespace of its own"
  demo_lab down
  trap 'demo_lab down' EXIT
  demo_lab up --nodes 4 --rails 2 || die "the lab cannot run here; $program --per-link --simulate needs none"
  demo_lab fault loss "$demo_link" tx 0.01
  say "The lab now drops 1% of the packets that $demo_link sends. fabric-probe is not told."
  say "\$ mpirun fabric-probe --per-link $*"
  demo_lab mpirun --quiet "$program" --per-link --out "$lab_run" "$@" || status=$?
  if [[ -d $lab_run ]]; then
    rm -rf "$saved_run"
    cp -r "$lab_run" "$saved_run"
    say "The run is kept in $saved_run."
  fi
  # Here a confirmed fault is the right answer.
  ((status == 2)) || return "$status"
  say "fabric-probe exited with 2, a confirmed fault."
}

dev_run() {
  if has_rdma_ports; then
    build_program
    probe_this_machine "$@"
  fi
  say "This machine has no RDMA port, so the probe will run in a lab of four QEMU guests with Soft-RoCE."
  install_packages build lab
  build_program
  probe_demo_lab "$@"
}
