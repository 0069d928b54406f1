"""The `edgekit` command. Each subcommand parses, calls the function of its name, and prints."""

import importlib
from typing import Any

import click

from edgekit.errors import EdgekitError
from edgekit.quiet import VERBOSE

# Here, so that --help need not import the commands.
SUMMARIES = {
    "compress": "Prune and retrain a model, and export it as a bundle.",
    "export": "Write a bundle without training: from a model file, or a part of another bundle.",
    "deploy": "Measure a bundle on a device, layer by layer.",
    "tune": "Choose each layer's tiles by measuring them on a device.",
    "devices": "List what is connected.",
    "report": "Show or compare reports.",
    "sdk": "Write the delegate's AAR and C library, for your app.",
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

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (EdgekitError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except KeyboardInterrupt:
            advice = " with --resume" if ctx.invoked_subcommand == "compress" else ""
            raise click.ClickException(f"Interrupted. Nothing was replaced; run the command again{advice}.") from None


@click.group(
    cls=_Commands,
    params=[_VERBOSE_OPTION],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 100},
)
@click.version_option(package_name="edgekit")
def main() -> None:
    """Prune a PyTorch model, and measure it running faster."""
