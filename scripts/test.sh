# shellcheck shell=bash disable=SC2154  # ./dev sets root, and need_root sets as_root
# The unit, sanitizer and lab tests.

run_ctest() { ctest --test-dir "$root/$1" --parallel "$(nproc)" --output-on-failure --no-tests=error "${@:2}"; }

test_unit() {
  install_packages build test python neighbours
  dev_build
  run_ctest build
}

# configure_sanitized FOLDER SANITIZER
configure_sanitized() {
  configure "$1" -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_BUILD_TYPE=Sanitize \
    "-DCMAKE_CXX_FLAGS_SANITIZE=-O0 -gline-tables-only -fno-omit-frame-pointer" "-DFABRIC_PROBE_SANITIZE=$2"
}

test_sanitize() {
  install_packages build test python sanitize
  configure_sanitized build-asan address
  compile build-asan all
  run_ctest build-asan
  configure_sanitized build-tsan thread
  compile build-tsan probes_tests
  run_ctest build-tsan --tests-regex '^probes$'
}

# lab_python ARGUMENT...: runs Debian's Python, as root, with the lab's helpers on its path.
lab_python() {
  need_root "run the lab"
  "${as_root[@]}" env "PYTHONPATH=$root/tests/lab" "FABRIC_PROBE_BIN=${FABRIC_PROBE_BIN:-$program}" \
    /usr/bin/python3 -B "$@"
}

# Builds what runs in the lab, unless FABRIC_PROBE_BIN names a program that is built already.
prepare_lab_programs() {
  install_packages python lab
  [[ -n ${FABRIC_PROBE_BIN-} ]] || dev_build
}

test_lab() {
  prepare_lab_programs
  lab_python "$root/tests/lab/run_tests.py" "$@"
}

# timed COMMAND...: runs a stage, and says how long it took.
timed() {
  local start=$SECONDS
  "$@"
  say "== ${1/_/ }: passed in $((SECONDS - start)) s"
}

dev_test() {
  case ${1-all} in
    unit | sanitize)
      (($# == 1)) || usage_error "./dev test $1 takes no further arguments"
      timed "test_$1"
      ;;
    lab) timed test_lab "${@:2}" ;;
    all)
      install_packages build test python neighbours sanitize lab
      timed test_unit
      timed test_sanitize
      timed test_lab
      ;;
    *) usage_error "unknown part '$1'; ./dev test takes unit, sanitize or lab" ;;
  esac
}
