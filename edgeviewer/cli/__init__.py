"""The subcommands. Each imports its job only when it runs, so that --help is instant."""

from edgeviewer.cli import (
    backends,
    bench,
    compare,
    convert,
    export,
    inspect,
    quantize,
    run,
    runs,
    score,
    validate,
    video,
)

COMMANDS = (
    run.run,
    score.score,
    export.export,
    inspect.inspect,
    backends.backends,
    bench.bench,
    compare.compare,
    validate.validate,
    quantize.quantize,
    convert.convert,
    runs.runs,
    video.video,
)
