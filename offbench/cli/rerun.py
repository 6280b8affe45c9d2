from typing import TYPE_CHECKING, Any

import click

import offbench
from offbench.cli.help import GroupedCommand
from offbench.cli.options import agent_option, json_option, network_option, parse_pairs, reading_options
from offbench.cli.printing import print_json

if TYPE_CHECKING:
    from offbench.reproduction.comparison import Comparison


@click.command(cls=GroupedCommand)
@click.argument("run")
@click.option(
    "--out", default="results/reruns", show_default=True, metavar="DIR", help="Where the rerun goes."
)
@click.option("--dataset", metavar="DATASET", help="Where the data, or a subset's parent, is now.")
@reading_options
@click.option("--from", "start_from", metavar="POLICY", help="Where the run that it started from is now.")
@agent_option
@network_option
@click.option(
    "--set",
    "parts",
    metavar="KEY=MODULE:NAME",
    multiple=True,
    callback=parse_pairs,
    help="Another part of your own that the run had, such as its penalty_kind.",
)
@click.option(
    "--callback", "callbacks", multiple=True, metavar="MODULE:FUNCTION", help="Each callback that it had."
)
@click.option("--device", default="auto", metavar="D", help="cpu, cuda or cuda:N. [default: as recorded]")
@json_option
def rerun(
    run: str,
    network: str | None,
    parts: dict[str, str],
    reading: dict[str, Any],
    as_json: bool,
    **options: Any,
) -> None:
    """Train a finished run again, and say whether the result matches.

    RUN is one seed's folder, or a folder of runs. It is never changed. The exit status is 1 if a result
    differs.
    """
    parts |= {"network": network} if network else {}
    comparisons = offbench.rerun(run, parts=parts, **reading, **options)
    if as_json:
        print_json(
            [
                vars(each) | {"original": str(each.original.path), "rerun": str(each.rerun.path)}
                for each in comparisons
            ]
        )
    else:
        click.echo("\n".join(line for each in comparisons for line in _lines(each)))
    if not all(each.matches for each in comparisons):
        raise SystemExit(1)


def _lines(found: "Comparison") -> list[str]:
    then, now = found.returns
    facts = [f"The rerun is in {found.rerun.path}."]
    if found.matches:
        facts.append(
            "The policy is the same to the bit"
            + (f", and so is every return, with a last mean of {now:.1f}." if now is not None else ".")
        )
    elif found.rerun.status != "done":
        facts.append(f"It failed. {found.rerun.record.error}")
    else:
        if then is not None and now is not None:
            facts.append(f"The last mean return was {then:.6g}, and is {now:.6g}.")
        gap = found.weight_difference
        facts.append(
            "The policies have other shapes." if gap is None else f"The weights differ by up to {gap:.3g}."
        )
        if found.first_differing_step is not None:
            facts.append(f"The logs first differ at step {found.first_differing_step:,}.")
    if found.differences:
        facts += ["What differs here:", *(f"  {each}" for each in found.differences)]
    elif not found.matches:
        facts.append(
            "The data and all recorded conditions are the same. Look for a change to offbench or to "
            "another library, or for unseeded randomness in your own code."
        )
    return [
        f"{found.original.path}  {'matches' if found.matches else 'differs'}",
        *(f"  {each}" for each in facts),
    ]
