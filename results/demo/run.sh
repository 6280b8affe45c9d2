#!/usr/bin/env bash
# `make demo`. Run it again after an interruption, and it goes on from where it was.
set -euo pipefail
export OMP_NUM_THREADS=1

data=local/pendulum-mixed-v0
out=results/runs/demo
offbench info $data

datasets=($data)
for method in random best policy; do
    subset=datasets/pendulum-$method.hdf5
    [[ -e $subset ]] || offbench distill $data --method $method --ratio 0.1 -o "$subset"
    datasets+=("$subset")
done

# Two commands at a time. Through a pipe they print lines, where their progress bars would collide.
for agent in mopo td3_bc; do
    for dataset in "${datasets[@]}"; do
        echo "$agent $dataset --config results/demo/$agent.toml"
    done
done | xargs -P 2 -L 1 offbench train --steps 3000 --eval-every 750 --seeds 0,1,2 --out $out 2>&1 | cat

echo
offbench report $out --plot $out/curves.png --overwrite
