"""The subcommands. Each imports its job only when it runs, so that --help is instant."""

from edgeviewer.cli import backends, export, inspect, run, score

COMMANDS = (run.run, score.score, export.export, inspect.inspect, backends.backends)
