from pathlib import Path

import pytest

import offbench
from offbench.catalog import robots
from offbench.sweeps import expansion
from offbench.sweeps.packing import pack, shard_of
from offbench.sweeps.planning import plan
from tests.samples import ROOT, pendulum

HEAD = 'datasets = ["data.hdf5"]\nsteps = 10\n'


def planned(text):
    if not Path("data.hdf5").exists():
        offbench.save_dataset(pendulum(), "data.hdf5")
    Path("sweep.toml").write_text(text, "utf-8")
    return plan(Path("sweep.toml"), "cpu", download=False)


def test_a_grid_with_exclusions_and_a_second_grid():
    units = planned(
        HEAD
        + """
        agents = ["bc", "td3_bc"]
        seeds = [0, 1, 2]
        subsets = [{ methods = ["random", "best"], ratios = [0.5] }]
        set = { hidden = [8, 8], critic_lr = 0.01, bc = { steps = 20 } }
        vary = { alpha = [1, 2] }
        exclude = [{ method = "best", agent = "td3*" }, { method = "full", alpha = 2, seed = [0, 1] }]
        [[also]]
        agents = ["bc"]
        seeds = [2, 3]
        subsets = []
        """
    )
    assert [unit.label for unit in units] == [
        "bc on data.hdf5, seeds 0,1,2,3",
        "td3_bc (alpha=1) on data.hdf5, seeds 0,1,2",
        "td3_bc (alpha=2) on data.hdf5, seed 2",
        "bc on data.hdf5 [random 50%], seeds 0,1,2",
        "td3_bc (alpha=1) on data.hdf5 [random 50%], seeds 0,1,2",
        "td3_bc (alpha=2) on data.hdf5 [random 50%], seeds 0,1,2",
        "bc on data.hdf5 [best 50%], seeds 0,1,2",
    ]
    assert [(unit.steps, unit.point.config) for unit in units[:2]] == [
        (20, {"hidden": [8, 8]}),
        (10, {"hidden": [8, 8], "critic_lr": 0.01, "alpha": 1}),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('agent = "bc"', "Did you mean 'agents'"),
        ("", "no agents"),
        ('agents = ["bcc"]', "Did you mean 'bc'"),
        ('agents = ["bc"]\nseeds = 3', "list of seeds"),
        ('agents = ["bc"]\neval_every = "often"', "eval_every cannot be"),
        ('agents = ["bc", "iql"]\nset.bata = 1', "Did you mean 'beta'"),
        ('agents = ["iql"]\nset.horizon = 1', "effect on none"),
        ('agents = ["bc", "iql"]\nset.bc.beta = 1', "Unknown bc setting 'beta'"),
        ('agents = ["iql"]\nvary.expectile = [0.5, 7]', "expectile cannot be 7"),
        ('agents = ["iql"]\nvary.beta = 1', "takes a list"),
        ('agents = ["iql"]\nvary.beta = [1]\nset.beta = 2', "both"),
        ('agents = ["bc"]\nsubsets = [{ methods = "bset", ratios = 0.1 }]', "Did you mean 'best'"),
        ('agents = ["bc"]\nsubsets = [{ methods = "best", ratios = 5 }]', "5% is 0.05"),
        ('agents = ["bc"]\nsubsets = [{ methods = "best", sizes = 9000 }]', "more than the dataset"),
        ('agents = ["bc"]\nsubsets = [{ methods = "policy", sizes = 9, policy = "gone" }]', "no folder gone"),
        ('agents = ["dt"]\nsubsets = [{ methods = "random", sizes = 900 }]', "dt on .*whole episodes"),
        ('agents = ["iql"]\nsubsets = [{ methods = "synthetic", sizes = 9 }]', "iql on .*pairs have none"),
        ('agents = ["bc"]\nexclude = [{ agent = "iql" }]', "matches no run"),
        ('agents = ["bc"]\nexclude = [{ agents = "bc" }]', "Did you mean 'agent'"),
        ('agents = ["bc"]\nexclude = [{ agent = "bc" }]', "Every run is excluded"),
        ('agents = ["bc"]\nenv = "CartPole-v1"', "width 4"),
        ('agents = ["bc"]\nalso = [{ datasets = ["gone.hdf5"] }]', "no file gone.hdf5"),
        ('agents = ["bc"]\nalso = [{ datasets = ["hopper-medum-v2"] }]', "hopper-medium-v2"),
        ('agents = ["bc", "her"]', "her on .*online alone"),
        ("agents = [", "not UTF-8 TOML"),
    ],
)
def test_a_mistake_anywhere_is_refused_before_anything_is_written(cli, text, message):
    with pytest.raises(offbench.InputError, match=message):
        planned(HEAD + text)
    assert "sweep.toml" in cli("sweep sweep.toml", status=2).stderr
    assert not Path("results").exists()


def test_a_grid_past_the_limit_is_not_expanded(monkeypatch):
    monkeypatch.delattr(expansion, "_points")
    values = list(range(1, 1001))
    with pytest.raises(offbench.InputError, match=r"1,000,000,000 runs.*100,000"):
        planned(
            HEAD + f'agents = ["iql"]\nseeds = {values}\nvary.beta = {values}\nvary.batch_size = {values}'
        )


@pytest.mark.parametrize("first", [0, 1])
def test_shards_cover_every_stack_once_counted_from_zero_or_one(first):
    units = planned(HEAD + 'agents = ["bc", "iql"]\nseeds = [0, 1, 2, 3, 4, 5, 6]\nstack = 2')
    shards = [shard_of(pack(units), first + index, 3) for index in range(3)]
    assert sorted(unit.label for shard in shards for (unit,) in shard) == sorted(unit.label for unit in units)
    assert sorted(map(len, shards)) == [2, 3, 3]


def test_a_changed_file_or_setting_is_another_cell():
    keys = [
        planned(HEAD + f'agents = ["iql"]\n{more}')[0].key for more in ("", "set.beta = 3", "set.beta = 1")
    ]
    Path("data.hdf5").unlink()
    offbench.save_dataset(offbench.distill(pendulum(), "best", size=400), "data.hdf5")
    assert keys[0] == keys[1] != keys[2]
    assert planned(HEAD + 'agents = ["iql"]')[0].key not in keys


def test_online_agents_need_only_an_environment():
    (unit,) = planned('env = "Pendulum-v1"\nagents = ["sac"]\nonline_steps = 50')
    assert (unit.label, unit.steps) == ("sac on Pendulum-v1 (online), seed 0", 50)


@pytest.mark.parametrize("path", sorted((ROOT / "sweeps").glob("*.toml")), ids=lambda path: path.stem)
def test_the_shipped_files_are_valid_and_a_dry_run_writes_nothing(cli, path, monkeypatch):
    monkeypatch.setattr(robots, "ROWS", 500)
    assert cli("sweep --dry-run", path).stdout.endswith(" waiting.\n")
    assert not Path("results").exists()


def test_subsets_that_differ_only_in_a_setting_are_named_apart():
    subset = '[[subsets]]\nmethods = ["policy"]\nsizes = [9]\n'
    units = planned(f'{HEAD}agents = ["bc"]\nfull = false\n{subset}{subset}set = {{ rule = "nearest" }}')
    assert [unit.label for unit in units] == [
        "bc on data.hdf5 [policy 9 rows], seed 0",
        "bc on data.hdf5 [policy 9 rows] (rule=nearest), seed 0",
    ]


def test_small_data_settings_go_with_synthetic_pairs_as_in_train():
    grid = HEAD + 'agents = ["bc"]\nconfig = "small-data"\nsubsets = [{ methods = "synthetic", sizes = 9 }]\n'
    assert len(planned(grid)) == 2
    with pytest.raises(offbench.InputError, match="pairs have none"):
        planned(grid + 'set.sampling = "best"')
