"""The subcommands. Each imports its job only when it runs, so that --help is instant."""

from edgeviewer.cli import backends, bench, convert, export, inspect, run, runs, score

COMMANDS = (
    run.run,
    score.score,
    export.export,
    inspect.inspect,
    backends.backends,
    bench.bench,
    convert.convert,
    runs.runs,
)
