from pathlib import Path

import click

import offbench
from offbench.cli.help import GroupedCommand
from offbench.cli.options import agent_option, network_option
from offbench.errors import InputError
from offbench.files import as_path, check_new_file


@click.command(cls=GroupedCommand)
@click.argument("env", required=False)
@click.option(
    "--policy",
    metavar="POLICY",
    help="A run, a policy's file, a checkpoint, an ONNX file, package.module:function, or random.",
)
@click.option(
    "--replay", metavar="RUN", help="In place of ENV and --policy: the rows that an online run gathered."
)
@click.option("--size", type=int, metavar="N", help="The number of rows. With --replay, the earliest.")
@click.option("--noise", type=float, default=0.0, metavar="STD", help="Added to actions, on the ±1 scale.")
@click.option("--seed", type=int, default=0, show_default=True, metavar="S")
@agent_option
@network_option
@click.option(
    "-o", "--out", required=True, type=Path, metavar="OUT.hdf5", help="The file to write. It must be new."
)
def collect(
    env: str | None,
    policy: str | None,
    replay: str | None,
    size: int | None,
    noise: float,
    seed: int,
    agent: str | None,
    network: str | None,
    out: Path,
) -> None:
    """Record a policy's episodes, or a run's replay, as a dataset."""
    check_new_file(as_path(out))
    if replay and not (env or policy or noise):
        data = offbench.load_replay(replay, size)
    elif env and policy and size is not None and not replay:
        data = offbench.collect(env, policy, size, noise=noise, seed=seed, agent=agent, network=network)
    else:
        raise InputError("Give ENV with --policy and --size, or else --replay RUN.")
    offbench.save_dataset(data, out)
    returns = data.episode_returns
    click.echo(f"{out}: {len(data):,} rows in {len(returns):,} episodes, mean return {returns.mean():.1f}")
