"""The subcommands. Each imports its job only when it runs, so that --help is instant."""

from edgeviewer.cli import (
    backends,
    bench,
    bundle,
    compare,
    convert,
    export,
    inspect,
    quantize,
    run,
    runs,
    score,
    targets,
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
    targets.targets,
    bundle.bundle,
    bundle.unbundle,
    video.video,
)
