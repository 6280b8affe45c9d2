import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import offbench
from offbench.cli.help import GroupedCommand
from offbench.cli.options import env_option, reading_options, set_option
from offbench.cli.printing import readable
from offbench.errors import InputError
from offbench.files import as_path, check_new_file

if TYPE_CHECKING:
    from offbench.data.dataset import Dataset
    from offbench.distillation.comparison import Profile

log = logging.getLogger(__name__)


@click.command(cls=GroupedCommand)
@click.argument("dataset")
@click.option(
    "--method",
    required=True,
    metavar="M",
    help="random, best, advantage, coverage, policy, synthetic, or package.module:function.",
)
@click.option("--ratio", type=float, metavar="R", help="The share of rows to keep, above 0 and up to 1.")
@click.option("--size", type=int, metavar="N", help="The number of rows to keep.")
@click.option(
    "--unit", type=click.Choice(["transition", "episode"]), help="What is picked. [default: by method]"
)
@click.option(
    "--min-size", type=int, default=0, metavar="N", help="Keep at least N rows, where there are so many."
)
@click.option(
    "--policy",
    metavar="POLICY",
    help="The teacher, if the method has one: a run, an ONNX file, a D4RL file that stores one, or "
    "package.module:function. [default: bc on the most skilled episodes]",
)
@set_option
@click.option("--seed", type=int, default=0, show_default=True, metavar="S")
@env_option
@reading_options
@click.option(
    "-o", "--out", required=True, type=Path, metavar="OUT.hdf5", help="The file to write. It must be new."
)
@click.option(
    "--plot",
    type=Path,
    metavar="FILE",
    help="Draw the subset against its parent, in a new .png, .pdf or .svg.",
)
def distill(
    dataset: str,
    settings: dict[str, str],
    reading: dict[str, Any],
    out: Path,
    plot: Path | None,
    **given: Any,
) -> None:
    """Keep a part of a dataset, write it in D4RL's layout, and compare it with the whole."""
    from offbench.api.distilling import apply_distiller
    from offbench.distillation.comparison import compare
    from offbench.distillation.distiller import Distiller
    from offbench.distillation.request import Budget
    from offbench.distillation.risks import risks
    from offbench.seeding import check_seed

    check_new_file(as_path(out))
    if plot:
        from offbench.reporting.plots.figures import check_picture_name, save_figure

        check_picture_name(plot := as_path(plot))
        check_new_file(plot)
        if plot.resolve() == as_path(out).resolve():
            raise InputError(f"{plot} cannot hold both the subset and its plot. Give each its own name.")
    budget, policy = Budget(given["ratio"], given["size"], given["min_size"]), given["policy"]
    distiller = Distiller(given["method"], budget, given["unit"], policy is not None, settings)
    seed, parent = check_seed(given["seed"]), offbench.load_dataset(dataset, given["env"], **reading)
    subset = apply_distiller(distiller, seed, parent, policy)
    offbench.save_dataset(subset, out)

    click.echo(f"{out}: {_size(subset, parent)}")
    profiles = compare(subset, parent)
    _print_profiles(*profiles)
    for risk in risks(subset, parent, *profiles):
        log.warning(risk)
    if plot:
        save_figure(offbench.plot_subset(subset, parent), plot)


def _size(subset: "Dataset", parent: "Dataset") -> str:
    if subset.origin.selections[-1].synthetic:
        return f"{len(subset):,} synthetic rows, made from {len(parent):,}"
    return f"{len(subset):,} of {len(parent):,} rows, from {len(subset.episode_lengths):,} episodes"


def _print_profiles(subset: "Profile", parent: "Profile") -> None:
    lines: dict[str, tuple[Any, Any]] = {
        "": ("subset", "parent"),
        "return of a row's episode": (subset.mean_return, parent.mean_return),
        "its normalized score": (subset.mean_score, parent.mean_score),
        "state regions reached": (subset.regions, parent.regions),
    }
    for name, values in lines.items():
        if values != (None, None):
            click.echo(
                f"{name:25}" + "".join(f" {'-' if each is None else readable(each):>11}" for each in values)
            )
