#!/usr/bin/env bash
# `make learning PENDULUM=FILE`: iql and mopo on d3rlpy's random Pendulum data, with their published settings.
set -euo pipefail
pendulum=${1:?give PENDULUM=pendulum_random_v1.1.0.h5}
out=results/runs/learning

for agent in iql mopo; do
    offbench train $agent "$pendulum" --env Pendulum-v1 --steps 10000 --seeds 0,1,2 --eval-episodes 20 \
        --set unit_free=false --out $out
done
offbench report $out --format markdown
