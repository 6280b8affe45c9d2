#!/usr/bin/env bash
# `make reproduce`: a sweep, and its scores beside the published ones. Run it again after an interruption.
set -euo pipefail
sweep=$1 out=$2 jobs=${3:-1}

status=0
offbench sweep "$sweep" --jobs "$jobs" --out "$out" || status=$?
# Failed runs show in the tables, and any other stop leaves nothing to report yet.
((status <= 1)) || exit $status
for file in scores.md report.html; do
    offbench report "$out" --published --baseline --overwrite -o "$out/$file"
done
cat "$out/scores.md"
exit $status
