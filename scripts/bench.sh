# shellcheck shell=bash disable=SC2154  # ./dev sets root, and build.sh sets program
# Benchmark NAME is the program build/bin/bench_NAME, or the script tests/bench/lab_NAME.py or host_NAME.py.
# The scripts time the program that FABRIC_PROBE_BIN names, if it is set.

benchmark_names() {
  local path
  for path in "$root"/build/bin/bench_*; do [[ ! -x $path ]] || echo "${path##*/bench_}"; done
  for path in "$root"/tests/bench/{host,lab}_*.py; do basename "$path" .py | cut -d_ -f2-; done
}

is_lab_benchmark() { [[ -e $root/tests/bench/lab_$1.py ]]; }
is_script_benchmark() { is_lab_benchmark "$1" || [[ -e $root/tests/bench/host_$1.py ]]; }

run_benchmark() {
  say "== $1"
  if is_lab_benchmark "$1"; then
    install_packages python lab
    lab_python "$root/tests/bench/lab_$1.py" "${@:2}"
  elif [[ -e $root/tests/bench/host_$1.py ]]; then
    install_packages python neighbours
    PYTHONPATH=$root/tests/reports FABRIC_PROBE_BIN=${FABRIC_PROBE_BIN:-$program} \
      /usr/bin/python3 -B "$root/tests/bench/host_$1.py" "${@:2}"
  else
    "$root/build/bin/bench_$1" "${@:2}"
  fi
}

dev_bench() {
  local name names=() failed=() needs_build=no
  while (($# > 0)) && [[ $1 != -* ]]; do names+=("$1") && shift; done
  for name in "${names[@]:-all}"; do
    if [[ -z ${FABRIC_PROBE_BIN-} ]] || ! is_script_benchmark "$name"; then needs_build=yes; fi
  done
  [[ $needs_build == no ]] || dev_build
  if [[ ${1-} == --list ]]; then
    benchmark_names
    return
  fi
  if ((${#names[@]} == 0)); then
    (($# == 0)) || usage_error "name the benchmark that '$1' is for; ./dev bench --list names them"
    mapfile -t names < <(benchmark_names)
  fi
  for name in "${names[@]}"; do
    grep -qxF -- "$name" <(benchmark_names) || usage_error "no benchmark '$name'; there are: $(benchmark_names | xargs)"
  done
  for name in "${names[@]}"; do run_benchmark "$name" "$@" || failed+=("$name"); done
  ((${#failed[@]} == 0)) || die "failed or missed a target: ${failed[*]}"
}
