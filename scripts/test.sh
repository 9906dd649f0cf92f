# shellcheck shell=bash disable=SC2154  # ./dev sets root, and need_root sets as_root
# The unit, sanitizer and lab tests.

run_ctest() { ctest --test-dir "$root/$1" --parallel "$(nproc)" --output-on-failure --no-tests=error "${@:2}"; }

# run_tests_named FOLDER NAME...: the ctest tests and the GoogleTest cases whose names contain a NAME. A case is not run
# again where its whole program matches.
run_tests_named() {
  local folder=$1 name test binary found filter='' failed=0 tests=() programs=()
  local -A whole=() has_cases=()
  mapfile -t tests < <(ctest --test-dir "$root/$folder" --show-only | sed -n 's/^ *Test *#[0-9]*: //p')
  for test in "${tests[@]}"; do
    [[ ! -x $root/$folder/bin/${test}_tests ]] || programs+=("$test")
  done
  for name in "${@:2}"; do
    found=
    for test in "${tests[@]}"; do
      if [[ $test == *"$name"* ]]; then whole[$test]=1 found=1; fi
    done
    for test in "${programs[@]}"; do
      binary=$root/$folder/bin/${test}_tests
      # The list indents each case under its suite.
      if [[ $("$binary" --gtest_list_tests "--gtest_filter=*$name*") == *$'\n  '* ]]; then has_cases[$test]=1 found=1; fi
    done
    [[ -n $found ]] || usage_error "no test has '$name' in its name; ctest's tests are: ${tests[*]}"
    filter+="*$name*:"
  done
  for test in "${!has_cases[@]}"; do
    [[ -v whole[$test] ]] || RC_PARAMS=seed=1 "$root/$folder/bin/${test}_tests" "--gtest_filter=$filter" || failed=1
  done
  if ((${#whole[@]} > 0)); then
    run_ctest "$folder" --tests-regex "^($(IFS='|' && echo "${!whole[*]}"))\$" || failed=1
  fi
  return "$failed"
}

test_unit() {
  install_packages build test python neighbours
  dev_build
  if (($# == 0)); then run_ctest build; else run_tests_named build "$@"; fi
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
    unit | lab) timed "test_$1" "${@:2}" ;;
    sanitize)
      (($# == 1)) || usage_error "./dev test $1 takes no further arguments"
      timed test_sanitize
      ;;
    all)
      install_packages build test python neighbours sanitize lab
      timed test_unit
      timed test_sanitize
      timed test_lab
      ;;
    *) usage_error "unknown part '$1'; ./dev test takes unit, sanitize or lab" ;;
  esac
}
