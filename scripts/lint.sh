# shellcheck shell=bash disable=SC2154  # ./dev sets root
# Formatting, the include table, shellcheck and clang-tidy.

# project_files FIND_TEST...: the checkout's own files, each ended by a null.
project_files() {
  find "$root" \( -path "$root/build*" -o -path "$root/.git" -o -path "$root/shared" \) -prune -o \
    -type f \( "$@" \) -print0
}

lint_format() { project_files -name '*.[ch]pp' -o -name '*.[ch]' | xargs -0 clang-format-19 --dry-run --Werror; }

lint_includes() {
  /usr/bin/python3 -B "$root/scripts/check_includes_test.py" --quiet
  /usr/bin/python3 -B "$root/scripts/check_includes.py" "$root"
}

lint_shell() {
  local file scripts=()
  while IFS= read -rd '' file; do
    if [[ $file == *.sh ]] || grep -qE '^#!.*\b(ba|da)?sh\b' < <(head -n 1 "$file"); then scripts+=("$file"); fi
  done < <(project_files -true)
  shellcheck --external-sources "${scripts[@]}"
}

lint_tidy() {
  configure_release ON
  project_files -name '*.cpp' -o -name '*.c' | xargs -0 /usr/bin/python3 -B "$root/scripts/tidy.py" "$root/build"
}

dev_lint() {
  (($# == 0)) || usage_error "./dev lint takes no arguments"
  install_packages build test lint
  timed lint_format
  timed lint_includes
  timed lint_shell
  timed lint_tidy
}
