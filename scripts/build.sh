# shellcheck shell=bash disable=SC2154  # ./dev sets root
# Configuring and building.

program=$root/build/bin/fabric-probe

# configure FOLDER CMAKE_OPTION...
configure() {
  local is_strict=OFF # other releases' compilers have warnings of their own, which should stop nobody
  if grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; then is_strict=ON; fi
  cmake -S "$root" -B "$root/$1" -G Ninja --log-level=WARNING -DCMAKE_UNITY_BUILD=ON \
    "-DFABRIC_PROBE_WERROR=$is_strict" "${@:2}" >&2
}

configure_release() { configure build -DCMAKE_BUILD_TYPE=Release "-DBUILD_TESTING=$1"; }

# compile FOLDER TARGET. One job a core: Ninja's default of two more only costs memory with unity files.
compile() { cmake --build "$root/$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$2" >&2; }

# Builds the program alone, which needs none of the test libraries.
build_program() {
  local testing=OFF
  install_packages build
  if grep -qsx 'BUILD_TESTING:BOOL=ON' "$root/build/CMakeCache.txt"; then testing=ON; fi
  configure_release "$testing"
  compile build fabric-probe
}

dev_build() {
  (($# == 0)) || usage_error "./dev build takes no arguments"
  install_packages build test
  configure_release ON
  compile build all
  say "Built $program"
}
