"""A user's own logs."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import offbench
from offbench import Dataset, InputError

HEADER = "episode,step,obs_0,obs_1,action,reward,terminal"
ROWS = [
    "0,0,0.5,10,-1.5,1.25,0",
    "0,1,0.6,11,0.5,2,0",
    "0,2,0.7,12,1.5,3,1",
    "1,0,0.1,20,2.5,4,0",
    "1,1,0.2,21,3.5,5,0",
]
CLEAN = "\n".join([HEADER, *ROWS, ""])
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def load(text, encoding="utf-8", **options):
    Path("log.csv").write_bytes(text.encode(encoding))
    return offbench.load_dataset("log.csv", **options)


def lines(header, *rows):
    return "\n".join([header, *rows])


def test_a_clean_file():
    data = load(CLEAN)
    assert data.observations[:, 1].tolist() == [10, 11, 12, 20, 21]
    assert data.next_observations[data.has_next_observation, 1].tolist() == [11, 12, 21]
    assert (data.episode_returns.tolist(), data.terminated.tolist()) == ([6.25, 9], [0, 0, 1, 0, 0])
    assert data.notes == ()


VARIANTS = {
    "semicolons and decimal commas": EUROPEAN,
    "quoted decimal commas": re.sub(r"(-?\d)\.(\d+)", r'"\1,\2"', CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "a byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "capitals and spaces": CLEAN.replace(HEADER, "Episode, STEP, Obs 0, Obs[1], Action, Reward, Terminal"),
    "padded cells": CLEAN.replace(",", " , "),
    "blank rows": CLEAN.replace("\n", "\n\n,,,,,,\n  \n"),
    "a title": "Boiler 2, night shift; actions and states\n\n" + EUROPEAN,
    "a separator line": "sep=;\n" + EUROPEAN,
    "a NumPy header": "# " + CLEAN,
    "an index column": lines("," + HEADER, *(f"{number},{row}" for number, row in enumerate(ROWS))),
    "trailing delimiters": lines(HEADER, *(f"{row}," for row in ROWS)),
    "interleaved episodes": lines(HEADER, *(ROWS[place] for place in (0, 3, 1, 4, 2))),
    "newest first": lines(HEADER, *ROWS[::-1]),
    "words for flags": re.sub(r",1$", ",TRUE", re.sub(r",0$", ",no", CLEAN, flags=re.M), flags=re.M),
    "labels for episodes": re.sub(r"^1,", "run 10,", re.sub(r"^0,", "run 9,", CLEAN, flags=re.M), flags=re.M),
    "no episode column": re.sub(r"^\w+,", "", CLEAN, flags=re.M),
    "columns in another order": "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines()),
    "a true minus sign": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_it_reads_the_same_however_it_was_saved(variant):
    assert load(VARIANTS[variant]).fingerprint == load(CLEAN).fingerprint


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Room °C", "Größe m³", "Presión"])
def test_names_come_through_in_the_usual_encodings(encoding, name):
    data = load(CLEAN.replace("obs_0", name), encoding, columns={"observations": [name, "obs_1"]})
    assert data.fingerprint == load(CLEAN).fingerprint


@pytest.mark.parametrize(("title", "encoding"), [("Температура", "cp1251"), ("温度と流量", "cp932")])
def test_numbers_come_through_in_other_code_pages(title, encoding):
    assert load(f"{title}\n{CLEAN}", encoding).fingerprint == load(CLEAN).fingerprint


def test_a_policy_reads_its_logs_columns_by_name():
    data = load(CLEAN, columns={"observations": "obs_1,obs_0"})
    offbench.save_dataset(offbench.distill(data, "random", size=4), "subset.hdf5")
    (run,) = offbench.train("iql", "subset.hdf5", steps=2, config={"hidden": (8,)})
    policy, frame = offbench.load_policy(run.path), pd.read_csv("log.csv")
    assert policy.columns == {"observations": ("obs_1", "obs_0"), "actions": ("action",)}
    expected = policy(data.observations)
    assert policy(data.observations[:, ::-1]) != pytest.approx(expected)
    assert policy(frame) == pytest.approx(expected)
    assert policy(frame.iloc[1]) == policy({"obs_0": 0.6, "obs_1": 11}) == pytest.approx(expected[1])
    with pytest.raises(InputError, match="has no obs_1"):
        policy({"obs_0": 0.6})
    with pytest.raises(InputError, match="Give --column observations=obs_1,obs_0"):
        offbench.distill("log.csv", "policy", size=2, policy=run.path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(",11,", ',"1,100",'), "'1,100' .obs_1, line 3. has a comma and .* has a point"),
        ('obs,action\n"1,100",2\n', "'1,100' .obs, line 2. could mark decimals or thousands"),
        (EUROPEAN.replace(";11;", ";1.100;"), "has a comma and '1.100' .obs_1, line 3. has a point"),
        (CLEAN.replace(",12,", ",12 kg,"), "obs_1 is '12 kg' on line 4"),
        ("title\n\n" + CLEAN.replace(",12,", ",,"), "obs_1 is empty.* on line 6"),
        (CLEAN.replace(",3,1", ",3,2"), "terminal is neither 0 nor 1 on line 4"),
        (CLEAN.replace("0.7", "0,7"), "line 4 does not split into the header's 7 cells"),
        (CLEAN.replace("0.5", "0,5"), "line 2 does not split"),
        (CLEAN + ROWS[1], "step repeats a value within its episode on line 7"),
        (CLEAN.replace("obs_1", "obs_0"), "obs_0 stands twice"),
        (CLEAN.replace("terminal", "rewards"), "reward and rewards could each be rewards"),
        (CLEAN.replace("obs_1", "next_obs_1"), "do not pair up"),
        (CLEAN.replace("action", "valve"), "no column for actions, among .*valve.*--column actions="),
        ("time,obs,action\n01/02/2024,1,2\n", "time could have the day or the month first on line 2"),
        ("time,obs,action\nsoon,1,2\n", "time is not a number or a date on line 2"),
        (HEADER, "no rows"),
        ("", "no header"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(text, message):
    with pytest.raises(InputError, match=f"log.csv.*{message}"):
        load(text)


def test_column_maps_odd_names_in_the_order_given(cli):
    Path("odd.csv").write_text(CLEAN.replace(HEADER, "Batch,n,Temp (C),flow_a,valve,profit,halt"))
    mapping = [
        "episode=batch",
        "step=n",
        "observations=Temp (C),flow_*",
        "action=valve",
        "reward=profit",
        "terminal=halt",
    ]
    cli("convert odd.csv --to d4rl -o odd.hdf5", *(f"--column={pair}" for pair in mapping))
    assert offbench.load_dataset("odd.hdf5").fingerprint == load(CLEAN).fingerprint
    assert "Did you mean 'valve'" in cli("info odd.csv --column actions=valv", status=2).stderr


def test_unused_columns_are_named_and_lookalikes_are_not_used(caplog):
    data = load(lines("obs_10,obs_2,speed,action,action_log_prob", "1,2,3,4.5,5"))
    assert (data.observations.tolist(), data.actions.tolist()) == ([[2, 1]], [[4.5]])
    assert "not using speed, action_log_prob" in caplog.text


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("step", [0, 1, 2, 4, 5]),
        ("step", [0, 5, 10, 20, 25]),
        ("step", [0, 1, 2, 0, 1]),
        ("time", [f"{day}/03/2024" for day in (11, 12, 13, 20, 21)]),
        ("time", [0, 0.11, 0.19, 0.4, 0.5]),
        ("timestamp", [f"2024-01-31 13:0{minute}:00" for minute in (0, 1, 2, 7, 8)]),
    ],
)
def test_a_gap_ends_an_episode_and_gives_no_successor(column, values):
    text = lines(f"{column},obs,action,reward", *(f"{value},{row},0.5,1" for row, value in enumerate(values)))
    data = load(text)
    assert (data.episode_lengths.tolist(), data.has_next_observation.tolist()) == ([3, 2], [1, 1, 0, 1, 0])
    assert load(text, columns={column: ""}).episode_lengths.tolist() == [5]


@pytest.mark.parametrize(
    ("flags", "cells", "options"),
    [
        ("done,truncated", ["0,0", "1,1", "1,0"], {}),
        ("done,terminated", ["0,0", "1,0", "1,1"], {}),
        ("done", ["0", "1", "1"], {"time_limit": 2}),
    ],
)
def test_done_at_a_time_limit_is_no_terminal(flags, cells, options):
    data = load(lines(f"obs,action,reward,{flags}", *(f"1,0.5,1,{each}" for each in cells)), **options)
    assert (data.terminated.tolist(), data.truncated.tolist()) == ([0, 0, 1], [0, 1, 0])


def test_whole_numbers_from_zero_are_discrete_unless_told_otherwise(cli):
    assert "--continuous" in load(lines("obs,action", "1,0", "2,3")).notes[0]
    assert not json.loads(cli("info log.csv --continuous --json").stdout)["discrete"]
    assert not load(lines("obs,action", "1,-1", "2,1")).discrete
    assert not load(lines("obs,action", "1,0", "2,1"), env="Fork-v0").discrete


def test_vectors_in_cells():
    table = pd.DataFrame(
        {"obs": [[1, 2], [3, 4]], "action": [[0.5], [0.25]], "reward": [1, 2], "episode": "a"}
    )
    table.to_parquet("log.parquet")
    for data in (Dataset.from_dataframe(table), offbench.load_dataset("log.parquet")):
        assert (data.observations.tolist(), data.next_observations[0].tolist()) == ([[1, 2], [3, 4]], [3, 4])
    with pytest.raises(InputError, match="obs changes its width at row 1"):
        Dataset.from_dataframe(table.assign(obs=[[1, 2], [3]]))


@pytest.mark.parametrize(("robot", "mean"), [("Ant", 4681.9), ("Hopper", 3717.5)])
def test_the_public_demonstrations(public_data, robot, mean):
    path = public_data / f"demos/cs285_{robot}-v4.npz"
    alone, known = offbench.load_dataset(path), offbench.load_dataset(path, f"{robot}-v4")
    for data in (alone, known):
        assert data.episode_lengths.tolist() == [1000, 1000]
        assert data.episode_returns.mean() == pytest.approx(mean, abs=0.05)
        np.testing.assert_array_equal(
            data.next_observations, np.load(path)["next_observation"].astype(np.float32)
        )
    assert "If that is a time limit" in alone.notes[-1]
    assert (known.terminated.sum(), known.truncated.sum()) == (0, 2)
