from edgeviewer.cli.console import Answer, columns, subcommand


@subcommand
def backends() -> Answer:
    """List the runtimes and their devices, and how to install the missing ones."""
    from edgeviewer.jobs.inspect import list_backends

    found = list_backends()
    rows = [
        [
            one.runtime,
            one.version or "-",
            " ".join(one.formats),
            ", ".join(one.devices) if one.available else f"{one.reason}: {one.install}",
        ]
        for one in found
    ]
    return Answer(
        {"backends": found}, lambda: columns([["Runtime", "Version", "Reads", "Devices"], *rows])
    )
