import click

from edgeviewer.cli.console import Answer, columns, subcommand, watched


@subcommand
@click.argument("target", default="adb://")
@click.option("--python", default="", metavar="PATH", help="The device's Python.")
def targets(target: str, python: str) -> Answer:
    """Test the connection to TARGET, or list adb's devices and those used before.

    adb://SERVER/ lists the devices of another adb server.
    """
    from edgeviewer.core.backend import Backend
    from edgeviewer.jobs import targets as job

    with watched() as watch:
        if target.lower().startswith("adb:") and target.endswith("/"):
            found = job.known(watch, target)
            return Answer(
                {"targets": found}, lambda: columns(list(map(list, found.items()))) or ["None."]
            )
        device = job.test_connection(Backend(target=target, python=python), watch)
    rows = [
        [one.runtime, one.version, ", ".join(one.devices)]
        for one in device.backends
        if one.available
    ]
    return Answer(
        {"device": device.facts, "backends": device.backends},
        lambda: [device.facts, *columns(rows)],
    )
