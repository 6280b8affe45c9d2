from typing import Any

import click

import offbench
from offbench.cli.help import GroupedCommand
from offbench.cli.options import agent_option, network_option


@click.command(cls=GroupedCommand)
@click.argument("policy")
@agent_option
@network_option
@click.option("-o", "--out", required=True, metavar="FILE.onnx", help="The file to write. It must be new.")
def export(policy: str, out: str, **own: Any) -> None:
    """Write a policy as one ONNX file, in raw units, that runs without offbench or torch.

    POLICY is a finished run, a policy's file or a checkpoint.
    """
    click.echo(offbench.export(policy, out, **own))
