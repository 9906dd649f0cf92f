#!/bin/sh
# generate.sh PROGRAM FOLDER: writes the man page and the bash completion from the program's own --help.
set -eu
program=$1
out=$2
here=$(dirname "$0")
export LC_ALL=C

overview=$("$program" --help)
commands=$(printf '%s\n' "$overview" | sed -n '/^Commands:/,/^$/s/^  fabric-probe \([a-z][a-z-]*\).*/\1/p')
help=$(
  printf '@ --per-link\n'
  "$program" --per-link --help
  for command in $commands; do
    printf '@ %s\n' "$command"
    "$program" "$command" --help
  done
)
version=$("$program" --version | sed -n 1p)

# render KIND TEMPLATE: the template, with the commands in place of its line @COMMANDS@.
render() {
  sed -e '/^@COMMANDS@$/,$d' -e "s/@VERSION@/$version/" "$here/$2"
  printf '%s\n' "$help" | awk -v kind="$1" -f "$here/read_help.awk"
  sed '1,/^@COMMANDS@$/d' "$here/$2"
}

# An install as root may have left files that we can remove, but not write to.
rm -f "$out/fabric-probe.1" "$out/fabric-probe.1.gz" "$out/fabric-probe.bash"
render man fabric-probe.1.in >"$out/fabric-probe.1"
gzip -9n "$out/fabric-probe.1"
render bash completion.bash.in >"$out/fabric-probe.bash"
