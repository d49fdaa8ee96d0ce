"""The `edgeviewer` command: a subcommand, or else the window."""

import atexit
import difflib
import gc
import sys
from pathlib import Path

import click

from edgeviewer.cli import COMMANDS
from edgeviewer.cli.console import UNUSABLE_INPUT
from edgeviewer.core import VERSION
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.quiet import quieten_libraries

_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


@click.group(commands=COMMANDS, context_settings=_SETTINGS, options_metavar="[FILE... | --demo] |")
@click.version_option(VERSION, message="edgeviewer %(version)s")
def commands() -> None:
    """Run vision models on edge runtimes, see their boxes, and measure accuracy and latency.

    With no command, open the window, with any models, datasets or runs given, or with the demo.
    """


@click.command(context_settings=_SETTINGS)
@click.argument("files", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option("--demo", is_flag=True, help="Run the built-in model on its synthetic images.")
def window(files: tuple[Path, ...], demo: bool) -> None:
    """Open the window."""
    from edgeviewer.gui.launch import launch

    for path in files:
        if not path.exists() and path.parts[:1] != ("hf:",):
            near = difflib.get_close_matches(str(path), commands.commands, 1)
            raise click.UsageError(
                f"{path} is neither a file nor a command."
                + (f" Did you mean {near[0]}?" if near else "")
            )
    try:
        sys.exit(launch(list(files), demo))
    except EdgeviewerError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(UNUSABLE_INPUT)


def main() -> None:
    first = sys.argv[1] if len(sys.argv) > 1 else ""
    is_command = first in (*commands.commands, "-h", "--help", "--version")
    quieten_libraries()
    atexit.register(gc.freeze)  # spares a last walk over every object
    (commands if is_command else window)(prog_name="edgeviewer")


if __name__ == "__main__":
    main()
