"""Where the command's process starts. It imports nothing until it is ready for Ctrl-C."""

import sys


def main() -> None:
    try:
        from edgekit.core.interrupts import stopping_on_signals  # noqa: PLC0415

        with stopping_on_signals(may_exit=True):
            from edgekit import cli  # noqa: PLC0415

            cli.main(prog_name="edgekit")
    except KeyboardInterrupt:
        sys.exit("Error: Interrupted.")


if __name__ == "__main__":
    main()
