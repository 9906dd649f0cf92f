# shellcheck shell=bash
# The packages behind each ./dev command, by their names for apt. The CUDA Toolkit is optional and never installed.

declare -A package_groups=(
  [build]="g++ cmake ninja-build pkg-config libibverbs-dev ibverbs-providers libhwloc-dev libopenmpi-dev openmpi-bin
           libboost-program-options-dev nlohmann-json3-dev libfmt-dev libpugixml-dev libmnl-dev libarchive-dev
           nettle-dev libicu-dev zlib1g-dev libibmad-dev libibumad-dev libibnetdisc-dev libyaml-dev
           libsimdjson-dev libzstd-dev libmpich-dev mpich"
  [test]="libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev"
  [python]="python3 python3-jsonschema python3-yaml"
  # The real programs that the product is tested against.
  [neighbours]="ibsim-utils libumad2sim0 opensm infiniband-diags slurmctld slurmd slurm-client munge prometheus chromium
                iproute2 dpkg-dev file groff-base git zstd"
  [sanitize]="clang-19 libclang-rt-19-dev llvm-19"
  [lint]="clang-format-19 clang-tidy-19 shellcheck python3"
  [lab]="qemu-system-x86 busybox-static cpio kmod xz-utils iproute2 nftables socat dropbear-bin openssh-client
         ibverbs-providers openmpi-bin perftest lldpd dpkg-dev file"
  [toolchains]="g++-11 g++-aarch64-linux-gnu qemu-user"
)

# For dnf. Red Hat's releases need the CRB and EPEL repositories. The other groups are written for Debian's programs.
declare -A dnf_package_groups=(
  [build]="gcc-c++ cmake ninja-build pkgconf-pkg-config rdma-core-devel hwloc-devel openmpi-devel mpich-devel boost-devel
           json-devel fmt-devel pugixml-devel libmnl-devel libarchive-devel nettle-devel libicu-devel zlib-devel
           libyaml-devel simdjson-devel libzstd-devel"
  [test]="gtest-devel gmock-devel rapidcheck-devel google-benchmark-devel"
  [python]="python3 python3-jsonschema python3-pyyaml"
)

# Debian starts a daemon on installing it, and at every boot. The tests start their own, in a namespace, and a second
# subnet manager must never appear on a real fabric.
daemon_packages='^(opensm|lldpd|munge|slurmd|slurmctld|prometheus)$'

missing_packages() {
  local group package installed
  # shellcheck disable=SC2016  # dpkg-query's own syntax
  installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n')
  for group; do
    for package in ${package_groups[$group]}; do
      [[ $'\n'$installed$'\n' == *$'\n'"installed $package"$'\n'* ]] || echo "$package"
    done
  done | sort -u
}

# mask_daemons PACKAGE...: keeps systemd from ever starting the daemons among these.
# shellcheck disable=SC2154  # need_root sets as_root
mask_daemons() {
  local package unit
  [[ -d /run/systemd/system ]] || return 0
  for package; do
    unit=/etc/systemd/system/$package.service
    [[ $package =~ $daemon_packages && ! -e $unit ]] || continue
    say "Masking $package.service, so that it never starts; 'systemctl unmask $package' undoes that."
    "${as_root[@]}" ln -s /dev/null "$unit"
  done
}

# without_starting_daemons COMMAND...: a policy-rc.d stops installation from starting them, with or without systemd.
# One that is there already is the machine's owner's, and stays.
without_starting_daemons() (
  policy=/usr/sbin/policy-rc.d
  if [[ ! -e $policy ]]; then
    trap '"${as_root[@]}" rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' | "${as_root[@]}" install -m 755 /dev/stdin "$policy"
  fi
  "$@"
)

install_with_dnf() {
  local group package missing=()
  for group; do
    [[ -v dnf_package_groups[$group] ]] || say "Nothing is installed for '$group', which has only Debian's package names."
    for package in ${dnf_package_groups[$group]-}; do
      rpm --query --quiet --whatprovides "$package" || missing+=("$package")
    done
  done
  ((${#missing[@]} > 0)) || return 0
  say "Installing with dnf: ${missing[*]}"
  need_root "install packages"
  "${as_root[@]}" dnf install --quiet --assumeyes "${missing[@]}" >&2 ||
    die "dnf could not install: ${missing[*]}; on Red Hat's releases, enable the CRB and EPEL repositories"
}

install_with_apt() {
  local missing
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]} > 0)) || return 0
  say "Installing with apt-get: ${missing[*]}"
  need_root "install packages"
  mask_daemons "${missing[@]}"
  "${as_root[@]}" apt-get update -qq >&2 || say "warning: apt-get update failed; trying the package lists at hand"
  without_starting_daemons "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes \
    --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}" >/dev/null ||
    die "apt-get could not install: ${missing[*]}"
}

# install_packages GROUP...: installs what is missing from these groups, and nothing else.
install_packages() {
  if command -v apt-get >/dev/null; then
    install_with_apt "$@"
  elif command -v dnf >/dev/null; then
    install_with_dnf "$@"
  else
    say "There is neither apt-get nor dnf, so nothing is installed; scripts/packages.sh lists what is needed."
  fi
}
