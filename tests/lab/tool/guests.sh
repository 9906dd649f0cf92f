# shellcheck shell=bash disable=SC2154  # variables come from state.sh
# Starting, steering and stopping the QEMU guests.

boot_limit_s=300

# /dev/kvm can exist where guests barely run, as in some sandboxes, so KVM has to boot the kernel to be chosen.
kvm_works() {
  [[ -w /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo || return 1
  local console
  console=$(timeout 5 qemu-system-x86_64 -accel kvm -cpu host -m 256 -nodefaults -display none -serial stdio \
    -no-reboot -kernel "$kernel_dir/vmlinux" -append 'console=ttyS0 quiet panic=-1' 2>&1 </dev/null) || return 1
  [[ $console == *'Unable to mount root'* ]]
}

kernel_command_line() {
  # Hardening and self-tests cost emulated time, and fixed addresses let QEMU reuse the code it has translated.
  local flags="console=ttyS0 quiet panic=-1 mitigations=off nokaslr norandmaps init_on_alloc=0 audit=0 nowatchdog"
  flags+=" cryptomgr.notests no_timer_check apparmor=0 lsm=capability random.trust_cpu=on"
  flags+=" rcupdate.rcu_expedited=1 rcupdate.rcu_cpu_stall_suppress=1 rodata=off"
  if [[ $accelerator == tcg ]]; then
    # An emulated guest reads the host's TSC but, on a busy host, misjudges its rate. BogoMIPS is twice that rate.
    flags+=" tsc=reliable tsc_early_khz=$(awk '/^bogomips/ { printf "%d", $3 * 500; exit }' /proc/cpuinfo)"
  fi
  echo "$flags lab_node=$1 lab_shared=$shared_dir"
}

# The guest finds its NICs by address: network 0 is management, network r + 1 is rail r.
nic_options() { printf 'mac=52:54:00:77:%02x:%02x,romfile=' "$2" "$1"; }

# Appends a rail's NIC to the array qemu, under a PCIe switch beside a stand-in GPU if the lab has those.
add_rail_nic() {
  local node=$1 rail=$2 placement=
  if [[ $pcie == yes ]]; then
    qemu+=(-device "pcie-root-port,id=root$rail,chassis=$((rail + 1)),slot=0"
      -device "x3130-upstream,id=switch$rail,bus=root$rail"
      -device "xio3130-downstream,id=nic-slot$rail,bus=switch$rail,chassis=$((rail + 1)),slot=1"
      -device "xio3130-downstream,id=gpu-slot$rail,bus=switch$rail,chassis=$((rail + 1)),slot=2"
      -device "bochs-display,bus=gpu-slot$rail,vgamem=4M,romfile=")
    placement=,bus=nic-slot$rail,aer=on
  fi
  qemu+=(-netdev "tap,id=tap$rail,ifname=n${node}r$rail-rx,script=no,downscript=no"
    -device "virtio-net-pci,id=rail$rail,netdev=tap$rail,$(nic_options "$node" $((rail + 1)))$placement")
}

# A guest that waits for a core behind a compiler looks like a slow link, so guests go first where the host allows it.
# With autogroups, the scheduler weighs the session and not the process.
prefer_guest() {
  local pid
  pid=$(guest_pid "$1") || return 0
  renice --priority -10 --pgrp "$(cut -d ' ' -f 5 "/proc/$pid/stat")" &>/dev/null || true
  { echo -10 >"/proc/$pid/autogroup"; } 2>/dev/null || true
}

start_guest() {
  local node=$1 rail cpu_model=qemu64,+rdrand qemu
  local read_only=security_model=none,readonly=on,multidevs=remap
  [[ $accelerator == tcg ]] || cpu_model=host
  qemu=(qemu-system-x86_64 -name "n$node" -machine "q35,sata=off,smbus=off,usb=off,i8042=off,smm=off"
    -accel "$accelerator" -cpu "$cpu_model" -smp "$cpus" -m 1024 -nodefaults -display none -no-reboot
    -kernel "$kernel_dir/vmlinux" -initrd "$state_dir/initrd" -append "$(kernel_command_line "$node")"
    -daemonize -pidfile "$state_dir/n$node.pid" -serial "file:$state_dir/n$node.console"
    -monitor "unix:$state_dir/n$node.monitor,server,nowait"
    -virtfs "local,path=/,mount_tag=cached,$read_only" -virtfs "local,path=/,mount_tag=fresh,$read_only"
    -virtfs "local,path=$shared_dir,mount_tag=shared,security_model=none"
    -netdev "tap,id=management,ifname=n$node-mgmt,script=no,downscript=no"
    -device "virtio-net-pci,netdev=management,$(nic_options "$node" 0)")
  for ((rail = 0; rail < rails; rail++)); do add_rail_nic "$node" "$rail"; done
  in_lab "${qemu[@]}" </dev/null 2>"$state_dir/n$node.log" >&2 ||
    die "QEMU could not start n$node: $(<"$state_dir/n$node.log")"
  prefer_guest "$node"
}

await_guest() {
  local console=$state_dir/n$1.console deadline=$((SECONDS + boot_limit_s))
  until grep -q '^lab: ready' "$console"; do
    if ! guest_pid "$1" >/dev/null || ((SECONDS > deadline)); then
      sed '/Kernel panic/q' "$console" | tail -n 30 >&2
      die "n$1 did not boot; the end of its console is above"
    fi
    sleep 0.2
  done
}

# set_carrier NODE RAIL on|off
set_carrier() {
  echo "set_link rail$2 $3" | socat -t 5 - "unix-connect:$state_dir/n$1.monitor" >/dev/null
}

stop_guests() {
  local pid_file index pid deadline=$((SECONDS + 20))
  for pid_file in "$state_dir"/n*.pid; do
    index=${pid_file##*/n}
    pid=$(guest_pid "${index%.pid}") || continue
    kill -KILL "$pid" 2>/dev/null || true
    while guest_pid "${index%.pid}" >/dev/null; do
      ((SECONDS < deadline)) || die "QEMU (pid $pid) did not exit"
      sleep 0.05
    done
  done
}
