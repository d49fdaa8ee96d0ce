import click

from edgeviewer.cli.console import Answer, columns, subcommand


@subcommand
@click.option(
    "--use",
    "choices",
    multiple=True,
    metavar="RUNTIME=PYTHON",
    help="Run it in that Python from now on; empty to undo.",
)
def backends(choices: tuple[str, ...]) -> Answer:
    """List the runtimes and their devices, and how to install the missing ones."""
    from edgeviewer.jobs.inspect import list_backends, use_python

    for runtime, _, python in (choice.partition("=") for choice in choices):
        use_python(runtime.strip().lower(), python)
    found = list_backends()
    rows = [
        [
            one.runtime,
            one.version or "-",
            " ".join(one.formats),
            ", ".join(one.devices) + f" (in {one.python})" * bool(one.python)
            if one.available
            else f"{one.reason}: {one.install}",
        ]
        for one in found
    ]
    return Answer(
        {"backends": found}, lambda: columns([["Runtime", "Version", "Reads", "Devices"], *rows])
    )
