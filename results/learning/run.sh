#!/usr/bin/env bash
# `make learning PENDULUM=... HALFCHEETAH=...`: do the agents learn, with their published settings?
# docs/results.md says what the two files are. About 40 minutes on two cores.
set -euo pipefail
pendulum=${1:?give PENDULUM=pendulum_random_v1.1.0.h5}
halfcheetah=${2:?give HALFCHEETAH=a mixed dataset}
out=results/runs/learning
best=datasets/halfcheetah-best.hdf5
export OMP_NUM_THREADS=1

train() { offbench train "$@" --eval-episodes 20 --set unit_free=false --out $out; }

on_pendulum() {
    local options=("$pendulum" --env Pendulum-v1 --steps 10000)
    train mopo "${options[@]}" --seeds 0,1,2
    train mopo "${options[@]}" --set real_ratio=0
    train iql "${options[@]}" --seeds 0,1,2
}

on_halfcheetah() {
    local options=(--env HalfCheetah-v4 --steps 20000 --eval-every 20000 --seeds 0,1,2)
    [[ -e $best ]] || offbench distill "$halfcheetah" --method best --ratio 0.1 -o $best
    train bc $best "${options[@]}"
    for agent in td3_bc iql bc; do train $agent "$halfcheetah" "${options[@]}"; done
}

on_pendulum 2>&1 | cat &
on_halfcheetah 2>&1 | cat
wait $!
offbench report $out --format markdown
