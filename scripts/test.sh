# shellcheck shell=bash disable=SC2154  # ./dev sets root, and need_root sets as_root
# The unit, sanitizer, lab and platform tests. `./dev test` and `./dev test all` share the first three between them.

lab_smoke_test=test_loss_on_what_a_port_sends

run_ctest() { ctest --test-dir "$root/$1" --parallel "$(nproc)" --output-on-failure --no-tests=error "${@:2}"; }

# run_tests_named FOLDER NAME...: the ctest tests and the GoogleTest cases whose names contain a NAME. A case is not run
# again where its whole program matches.
run_tests_named() {
  local folder=$1 name test binary found filter='' failed=0 tests=() programs=()
  local -A whole=() runs_whole=() has_cases=()
  mapfile -t tests < <(ctest --test-dir "$root/$folder" --show-only | sed -n 's/^ *Test *#[0-9]*: //p')
  for binary in "$root/$folder"/bin/*_tests; do programs+=("$(basename "$binary" _tests)"); done
  for name in "${@:2}"; do
    found=
    for test in "${tests[@]}"; do
      if [[ $test == *"$name"* ]]; then whole[$test]=1 found=1; fi
    done
    for test in "${programs[@]}"; do
      if [[ $test == *"$name"* ]]; then runs_whole[$test]=1; fi
      binary=$root/$folder/bin/${test}_tests
      # The list indents each case under its suite.
      if [[ $("$binary" --gtest_list_tests "--gtest_filter=*$name*") == *$'\n  '* ]]; then has_cases[$test]=1 found=1; fi
    done
    [[ -n $found ]] || usage_error "no test has '$name' in its name; ctest's tests are: ${tests[*]}"
    filter+="*$name*:"
  done
  for test in "${!has_cases[@]}"; do
    [[ -v runs_whole[$test] ]] || RC_PARAMS=seed=1 "$root/$folder/bin/${test}_tests" "--gtest_filter=$filter" || failed=1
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

test_quick() {
  configure_release ON
  compile build quick_tests
  run_ctest build --label-regex '^quick$'
}

test_slow() {
  dev_build
  run_ctest build --label-exclude '^quick$'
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

test_lab_smoke() { lab_python "$root/tests/lab/run_tests.py" "$lab_smoke_test"; }

# test_platforms [NAME...]: each executable file of tests/platforms is a check, which exits with 77 to skip.
test_platforms() {
  local path name status names=() failed=() skipped=()
  for path in "$root"/tests/platforms/*; do [[ ! -f $path || ! -x $path ]] || names+=("${path##*/}"); done
  for name; do
    [[ " ${names[*]} " == *" $name "* ]] || usage_error "no platform check '$name'; there are: ${names[*]}"
  done
  (($# > 0)) || set -- "${names[@]}"
  for name; do
    say "== $name"
    status=0
    "$root/tests/platforms/$name" || status=$?
    case $status in
      0) ;;
      77) skipped+=("$name") ;;
      *) failed+=("$name") ;;
    esac
  done
  ((${#skipped[@]} == 0)) || say "Skipped: ${skipped[*]}"
  ((${#failed[@]} == 0)) || die "failed: ${failed[*]}"
}

# timed COMMAND...: runs a stage, and says how long it took.
timed() {
  local start=$SECONDS
  "$@"
  say "== ${1//_/ }: passed in $((SECONDS - start)) s"
}

dev_test() {
  [[ $# -lt 2 || ! $1 =~ ^(sanitize|all)$ ]] || usage_error "./dev test $1 takes no further arguments"
  case ${1-} in
    '')
      install_packages build test python lab
      timed test_quick
      timed test_lab_smoke
      say "'./dev test all' runs the rest."
      ;;
    all)
      install_packages build test python neighbours sanitize lab
      timed test_slow
      timed test_sanitize
      timed test_lab --except "$lab_smoke_test"
      ;;
    unit | sanitize | lab | platforms) timed "test_$1" "${@:2}" ;;
    *) usage_error "unknown part '$1'; ./dev test takes all, unit, sanitize, lab or platforms" ;;
  esac
}
