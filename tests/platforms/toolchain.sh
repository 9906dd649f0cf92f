# shellcheck shell=bash source-path=SCRIPTDIR
# What the checks of other toolchains share. Each keeps its programs and its build in build-platforms/NAME, and passes
# its own arguments, if any, to ctest.

root=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
work=$root/build-platforms/$(basename "$0")
source "$root/scripts/common.sh"
source "$root/scripts/packages.sh"

skip() {
  say "skipped: $*"
  exit 77
}

# from_conda_forge FOLDER ARGUMENT...: installs packages in $work/FOLDER, once.
from_conda_forge() {
  command -v micromamba >/dev/null || skip "micromamba is not installed"
  [[ ! -e $work/$1/complete ]] || return 0
  micromamba create --quiet --yes --prefix "$work/$1" --override-channels --channel conda-forge "${@:2}"
  touch "$work/$1/complete"
}

# build_with TARGET CMAKE_OPTION...: a build without optimisation, which would triple the time.
build_with() {
  cmake -S "$root" -B "$work/build" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=None "${@:2}"
  cmake --build "$work/build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$1" -- -k 0
}

test_build() { ctest --test-dir "$work/build" --output-on-failure --no-tests=error "$@"; }

# expect_named_fault COMMAND...: COMMAND is the program, which must find the fault of a simulated fabric.
expect_named_fault() {
  local report code=0
  report=$("$@" --per-link --simulate "$root/configs/scenarios/retrying-cable.json" --out "$work/run") || code=$?
  rm -rf "$work/run"
  [[ $code == 2 && $report == *'FAULT  lossy'* ]] || die "the simulated probe exited with $code: $report"
}
