"""The `edgekit` command. Each subcommand parses, calls the function of its name, and prints."""

import importlib
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from edgekit.core import interrupts
from edgekit.core.errors import EdgekitError, all_installed, enough_memory, printable
from edgekit.core.quiet import VERBOSE

# Here, so that --help need not import the commands.
SUMMARIES = {
    "compress": "Prune and retrain a model, and export it as a bundle.",
    "export": "Write a bundle without training: from a model file, or a part of another bundle.",
    "deploy": "Measure a bundle or a TFLite file on a device, layer by layer.",
    "tune": "Choose each layer's tiles by measuring them on a device.",
    "devices": "List what is connected.",
    "doctor": "Check this computer and each phone, and write a file for a bug report.",
    "report": "Show or compare reports, and say what to ship.",
    "sdk": "Write the libraries, and a class for your model, for your app.",
    "eval": "Score a bundle's files on data.",
    "run": "Label, segment or caption images.",
    "inspect": "Show which kernel takes each layer, or estimate a model's gain.",
    "demo": "Compress and measure a small model, with no phone and no download.",
}


def _be_verbose(context: click.Context, parameter: click.Parameter, is_given: bool) -> None:
    if is_given:
        VERBOSE.set()
        context.call_on_close(VERBOSE.clear)


_VERBOSE_OPTION = click.Option(
    ["-v", "--verbose"], is_flag=True, expose_value=False, callback=_be_verbose, help="Show libraries' own messages."
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in SUMMARIES and cmd_name not in self.commands:
            self.add_command(getattr(importlib.import_module(f"edgekit.cli.{cmd_name}"), cmd_name))
            self.commands[cmd_name].params.append(_VERBOSE_OPTION)
        return self.commands.get(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(SUMMARIES.items()))

    def main(self, *args: Any, **kwargs: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # For names that the terminal's encoding lacks.
            sys.stdout.reconfigure(errors="backslashreplace")
        with interrupts.stopping_on_signals():
            return super().main(*args, **kwargs)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _failing_in_one_line(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _failing_in_one_line(ctx):
            return super().invoke(ctx)


@contextmanager
def _failing_in_one_line(context: click.Context) -> Iterator[None]:
    try:
        with enough_memory(), all_installed():
            yield
    except (Exception, KeyboardInterrupt) as error:
        # A signal also ends child processes, and libraries turn it into errors of their own.
        if isinstance(error, KeyboardInterrupt) or interrupts.was_signalled():
            raise _Interrupted(" with --resume" if context.invoked_subcommand == "compress" else "") from None
        if isinstance(error, EdgekitError | OSError) and not isinstance(error, BrokenPipeError):
            raise click.ClickException(printable(str(error))) from error
        if isinstance(error, click.ClickException) and not isinstance(error, click.exceptions.NoArgsIsHelpError):
            vars(error)["message"] = printable(error.message)
        raise


class _Interrupted(click.ClickException):
    def __init__(self, advice: str) -> None:
        super().__init__(interrupts.message(advice))
        vars(self)["exit_code"] = interrupts.exit_status()


@click.group(
    cls=_Commands,
    params=[_VERBOSE_OPTION],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 100},
)
@click.version_option(package_name="edgekit")
def main() -> None:
    """Prune a PyTorch model, and measure it running faster."""
