from pathlib import Path
from typing import Any

import click

import offbench
from offbench.cli.help import GroupedCommand
from offbench.cli.options import (
    device_option,
    env_option,
    legacy_option,
    out_option,
    reading_options,
    set_option,
)
from offbench.errors import unknown_name


def _parse_seeds(context: click.Context, option: click.Parameter, text: str) -> list[int]:
    try:
        return [int(seed) for seed in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a list of seeds. Write one such as 0,1,2.") from None


def _with_config(config: Path | None, settings: dict[str, str]) -> Any:
    from offbench.presets.lookup import CONFIG_FILES
    from offbench.settings import flatten, read_toml

    if config is None:
        return settings
    if str(config) in CONFIG_FILES and not config.is_file():
        return str(config), settings
    if not config.exists() and not config.suffix:
        remedy = f"Give a TOML file, or one of these names: {', '.join(CONFIG_FILES)}."
        raise unknown_name("config", str(config), CONFIG_FILES, remedy)
    return flatten(read_toml(config)) | settings


@click.command(cls=GroupedCommand)
@click.argument("agent")
@click.argument("dataset", required=False)
@env_option
@legacy_option
@reading_options
@click.option("--steps", type=int, metavar="N", help="Offline updates. [default: as in the agent's paper]")
@click.option(
    "--online-steps", type=int, metavar="N", help="Environment steps after them. [default: by agent]"
)
@click.option(
    "--from",
    "start_from",
    metavar="POLICY",
    help="Start from a run, the folder of its seeds, a checkpoint or a policy's file.",
)
@click.option("--observation-delay", type=int, default=0, metavar="N", help="Steps that observations lag.")
@click.option("--action-delay", type=int, default=0, metavar="N", help="Steps until an action takes effect.")
@click.option(
    "--seeds", default="0", show_default=True, metavar="0,1,2", callback=_parse_seeds, help="One run each."
)
@click.option(
    "--eval-every", type=int, metavar="N", help="And always at the end. [default: 5000, or a preset]"
)
@click.option(
    "--eval-episodes", type=int, metavar="N", help="0 turns evaluation off. [default: 10, or a preset]"
)
@click.option(
    "--checkpoint-every", type=int, metavar="N", help="[default: a twentieth of the run, at least 1000]"
)
@click.option("--estimate", is_flag=True, help="Then estimate each policy's return from the data alone.")
@click.option("--save-policies", is_flag=True, help="Keep the policy of every evaluation.")
@click.option("--keep-best", is_flag=True, help="Keep the policy of the best evaluation.")
@click.option(
    "--callback",
    "callbacks",
    multiple=True,
    metavar="MODULE:FUNCTION",
    help="Called at logs, evaluations and checkpoints.",
)
@click.option("--tensorboard", is_flag=True, help="Also log for TensorBoard, in each run's folder.")
@click.option("--wandb", metavar="PROJECT", help="Also log to this project of Weights & Biases.")
@click.option(
    "--holdout", type=float, default=0.0, metavar="R", help="The share of episodes kept out of training."
)
@click.option(
    "--action-bounds", type=(float, float), metavar="LOW HIGH", help="[default: the env's, or the data's]"
)
@set_option
@click.option(
    "--config",
    type=Path,
    metavar="FILE.toml|NAME",
    help="Settings from a file, or the shipped small-data. --set overrides them.",
)
@click.option("--presets/--no-presets", default=True, help="Apply published settings by the dataset's name.")
@device_option
@click.option("--precision", type=click.Choice(["fp32", "bf16"]), default="fp32", show_default=True)
@click.option(
    "--engine",
    type=click.Choice(["auto", "eager", "compiled", "cuda-graph"]),
    default="auto",
    show_default=True,
    help="How updates run. auto compiles long runs, and captures graphs on a GPU.",
)
@click.option(
    "--stack", type=int, metavar="N", help="Seeds trained at once. [default: from memory, up to 16]"
)
@click.option(
    "--jobs", type=int, default=1, show_default=True, metavar="N", help="Processes to spread seeds over."
)
@click.option("--workers", type=int, default=1, metavar="N", help="Processes that train each seed together.")
@click.option("--force", is_flag=True, help="Train again. The old run stays until the new one has finished.")
@out_option
def train(
    agent: str,
    dataset: str | None,
    settings: dict[str, str],
    config: Path | None,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Train an agent, one run a seed.

    AGENT is a name from `offbench list agents`, or package.module:Class.

    The same command again resumes what is unfinished and skips what is done.
    """
    from offbench.reporting.results.reading import Protocol, read_result

    runs = offbench.train(agent, dataset, config=_with_config(config, settings), **reading, **options)
    for run in runs:
        outcome = [f"stopped early at step {run.record.step:,}" if run.record.stopped_early else run.status]
        if run.status == "done" and (final := Protocol().figure(read_result(run, 1).evaluations, run.path)):
            outcome.append(f"return {final.mean_return:.1f}")
            if final.score is not None:
                outcome.append(f"score {final.score:.1f}")
        for last in run.read_estimates()[-1:]:
            outcome.append(f"estimate {last.estimate:.4g}" + " (unsupported)" * (not last.supported))
        click.echo(f"{run.path}  {', '.join(outcome)}")
    if any(run.status != "done" for run in runs):
        raise SystemExit(1)
