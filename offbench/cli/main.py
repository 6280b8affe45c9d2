"""The `offbench` command: its subcommands, its notes on standard error, and its exit statuses."""

import logging
import os
import signal
from typing import Any

import click

from offbench.cli.collect import collect
from offbench.cli.convert import convert
from offbench.cli.diagnose import diagnose
from offbench.cli.distill import distill
from offbench.cli.estimate import estimate
from offbench.cli.evaluate import evaluate
from offbench.cli.export import export
from offbench.cli.info import info
from offbench.cli.listing import listing
from offbench.cli.report import report
from offbench.cli.rerun import rerun
from offbench.cli.status import status
from offbench.cli.sweep import sweep
from offbench.cli.train import train
from offbench.errors import InputError, TrainingError
from offbench.notes import NOTICE
from offbench.terminal import console

COMMANDS = [info, distill, train, rerun, sweep, status, report, evaluate, estimate, export, diagnose]
COMMANDS += [collect, convert, listing]
VERBOSE = "offbench.verbose"


class _BadInput(click.ClickException):
    exit_code = 2


class _Terminated(KeyboardInterrupt):
    pass


def _terminate(number: int, frame: object) -> None:
    raise _Terminated


class _Notes(logging.Handler):
    """It says each thing once, however many seeds or processes find it."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        prefix = {logging.WARNING: "Note: ", logging.ERROR: "Error: "}.get(record.levelno, "")
        if (text := prefix + self.format(record)) not in self.said:
            console.print(text)
        if record.levelno >= NOTICE:
            self.said.add(text)


def _be_verbose(context: click.Context, option: click.Parameter, given: bool) -> None:
    context.meta[VERBOSE] = given = given or context.meta.get(VERBOSE, False)
    if given and context.parent:
        logging.getLogger("offbench").setLevel(logging.INFO)


verbose_option = click.option(
    "-v",
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=_be_verbose,
    help="Also print each evaluation, and each step of the work.",
)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        log, notes = logging.getLogger("offbench"), _Notes()
        level = log.level
        log.addHandler(notes)
        log.setLevel(NOTICE)
        os.environ.setdefault("MPLBACKEND", "agg")  # A command only saves its plots.
        handler = signal.signal(signal.SIGTERM, _terminate)
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as stop:
            console.print("Stopped. Run the same command again to go on.")
            raise SystemExit(
                128 + (signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT)
            ) from None
        except InputError as error:
            raise _BadInput(str(error)) from None
        except BrokenPipeError:
            raise
        except (TrainingError, OSError) as error:
            raise click.ClickException(str(error)) from None
        finally:
            signal.signal(signal.SIGTERM, handler)
            log.removeHandler(notes)
            log.setLevel(level)


@click.group(
    cls=_Commands,
    commands=[verbose_option(each) for each in COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@verbose_option
@click.version_option(package_name="offbench")
def main() -> None:
    """Offline RL benchmarks: distill a dataset, train agents, report scores.

    \b
    offbench distill local/pendulum-mixed-v0 --method random --ratio 0.1 -o subset.hdf5
    offbench train iql subset.hdf5 --steps 5000 --seeds 0,1,2
    offbench report
    """
