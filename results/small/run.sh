#!/usr/bin/env bash
# `make small`: sweeps/small.toml, and what this folder keeps of it.
set -euo pipefail
out=results/runs/small here=results/small

offbench sweep sweeps/small.toml --jobs 2 --out $out
offbench report $out --baseline -o $here/scores.md --overwrite
offbench report $out --table subsets -o $here/subsets.md --plot $here/subsets.png --overwrite
python -c "import offbench; offbench.learning_curves('$out').round(2).to_csv('$here/curves.csv', index=False)"
