#!/bin/sh
# Replaces the executable on a scripted phone. It records its arguments, writes a report, and
# in between does what the phone's file `behaviour` says.
printf '%s\0' "$0" "$@" >"$PHONE/arguments"
report=
previous=
for word in "$@"; do
    [ "$previous" != -o ] || report=$word
    previous=$word
done
status=0
conditions=
benchmarks='{}'
# shellcheck disable=SC1091
. "$PHONE/behaviour"
[ -z "$report" ] || printf '{"context": {"notes": [], "cores": [{"conditions": {%s}}]}, "benchmarks": [%s]}\n' "$conditions" "$benchmarks" >"$report"
echo "a table"
[ -z "$report" ] || echo "convbench: wrote $report" >&2
exit "$status"
