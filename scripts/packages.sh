# shellcheck shell=bash
# The Debian 12 packages behind each ./dev command. The CUDA Toolkit is optional and never installed.

declare -A package_groups=(
  [build]="g++ cmake ninja-build pkg-config libibverbs-dev ibverbs-providers libhwloc-dev libopenmpi-dev openmpi-bin
           libboost-program-options-dev nlohmann-json3-dev libfmt-dev libpugixml-dev libmnl-dev"
  [test]="libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev iproute2"
  [python]="python3 python3-jsonschema"
  [sanitize]="clang-19 libclang-rt-19-dev"
  [lint]="clang-format-19 clang-tidy-19 shellcheck python3"
  [lab]="qemu-system-x86 busybox-static cpio kmod xz-utils iproute2 nftables socat dropbear-bin openssh-client
         ibverbs-providers openmpi-bin perftest"
)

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

# install_packages GROUP...: installs what is missing from these groups, and nothing else.
# shellcheck disable=SC2154  # need_root sets as_root
install_packages() {
  local missing
  if ! command -v apt-get >/dev/null; then
    say "This is not a Debian system, so nothing is installed; scripts/packages.sh lists what is needed."
    return 0
  fi
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]} > 0)) || return 0
  say "Installing with apt-get: ${missing[*]}"
  need_root "install packages"
  "${as_root[@]}" apt-get update -qq >&2 || say "warning: apt-get update failed; trying the package lists at hand"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "${missing[@]}" >/dev/null || die "apt-get could not install: ${missing[*]}"
}
