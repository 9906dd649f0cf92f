# Turns the --help of each command, after a line "@ COMMAND", into roff (kind=man) or the arms of a case (kind=bash).

function roff(text) {
  gsub(/\\/, "\\e", text)
  gsub(/-/, "\\-", text)
  gsub(/'/, "\\(aq", text)
  gsub(/~/, "\\(ti", text)
  return "\\&" text
}

function trimmed(text) {
  gsub(/^ +| +$/, "", text)
  return text
}

# The words of "one of a, b (default a)" or "what: a (this), b or c", for a value that is a choice.
function choices(text,    count, parts, at, words) {
  gsub(/ ?\([^)]*\)/, "", text)
  sub(/^.*(one of|:) /, "", text)
  gsub(/,? or /, ", ", text)
  count = split(text, parts, ", ")
  for (at = 1; at <= count; at++) {
    if (count < 2 || parts[at] !~ /^[a-z-]+$/) return ""
    words = words " " parts[at]
  }
  return words
}

function end_option() {
  if (flag == "") return
  if (kind == "man") {
    print ".TP\n\\fB" roff(flag) "\\fR" (value == "" ? "" : " \\fI" roff(value) "\\fR") "\n" roff(meaning)
  } else {
    print "      [" flag "]='" (value == "" ? "" : value choices(meaning)) "'"
  }
  flag = ""
}

function enter(next_part) {
  end_option()
  if (kind == "man" && (part == "usage" || part == "examples")) print ".fi"
  if (kind == "bash" && part == "options") print "    ) ;;"
  part = next_part
}

/^@ / {
  enter("usage")
  command = $2
  names = names " " command
  if (kind == "man") print ".SS " roff("fabric-probe " command) "\n.nf"
  next
}
/^Options:$/ {
  enter("options")
  if (kind == "bash") print "    " command ") flags=("
  next
}
/^Examples:$/ {
  enter("examples")
  if (kind == "man") print ".PP\nExamples:\n.nf"
  next
}
/^$/ {
  if (part != "examples") enter("prose")
  if (part == "prose") paragraph = 1
  next
}
part == "options" && /^  -/ {
  end_option()
  line = $0
  sub(/-h \[ --help \]/, "--help", line)
  match(line, /^  --[a-z0-9-]+( [^ ]+)?/)
  meaning = trimmed(substr(line, RLENGTH + 1))
  split(substr(line, 1, RLENGTH), words, " ")
  flag = words[1]
  value = words[2]
  next
}
part == "options" {
  meaning = trimmed(meaning " " trimmed($0))
  next
}
kind == "man" {
  if (part == "prose" && paragraph) print ".PP"
  paragraph = 0
  sub(/^Usage: /, "")
  print roff(part == "examples" ? $0 : trimmed($0))
}
END {
  enter("")
  if (kind == "bash") print "    *) commands='" trimmed(names) "' ;;"
}
