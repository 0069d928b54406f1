"""The `edgekit` command. Each subcommand parses, calls the function of its name, and prints."""

from typing import Any

import click

from edgekit.cli import compress, demo, deploy, devices, eval, export, inspect, report, run, sdk, tune
from edgekit.errors import EdgekitError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (EdgekitError, PermissionError) as error:
            raise click.ClickException(str(error)) from error
        except KeyboardInterrupt:
            advice = " with --resume" if ctx.invoked_subcommand == "compress" else ""
            raise click.ClickException(f"Interrupted. Nothing was replaced; run the command again{advice}.") from None


@click.group(
    cls=_Commands,
    commands=[
        compress.compress,
        export.export,
        deploy.deploy,
        tune.tune,
        devices.devices,
        report.report,
        sdk.sdk,
        eval.eval,
        run.run,
        inspect.inspect,
        demo.demo,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 100},
)
@click.version_option(package_name="edgekit")
def main() -> None:
    """Prune a PyTorch model, and measure it running faster."""
