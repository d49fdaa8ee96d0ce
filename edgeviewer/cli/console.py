"""What every subcommand shares: --json, errors, progress and Ctrl-C."""

import functools
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from edgeviewer.core.errors import EdgeviewerError, StoppedError

if TYPE_CHECKING:
    from edgeviewer.jobs.watch import Progress, Watch

CHECK_FAILED, UNUSABLE_INPUT, INTERRUPTED = 1, 2, 130


class Answer(NamedTuple):
    data: dict[str, Any]
    lines: Callable[[], list[str]]
    status: int = 0


def subcommand(function: Callable[..., Answer]) -> click.Command:
    @functools.wraps(function)
    def wrapped(as_json: bool, **options: Any) -> None:
        from edgeviewer.core.codec import to_json
        from edgeviewer.core.files import storable

        try:
            answer = function(**options)
        except (EdgeviewerError, StoppedError) as error:
            stopped = isinstance(error, StoppedError)
            message = "Stopped." if stopped else storable(str(error))
            click.echo(message if stopped else f"Error: {printable(message)}", err=True)
            answer = Answer({"error": message}, list, INTERRUPTED if stopped else UNUSABLE_INPUT)
        if as_json:
            click.echo(to_json(answer.data))
        elif lines := answer.lines():
            text = "\n".join(map(printable, lines))
            click.echo(text.encode(sys.stdout.encoding or "utf-8", "replace"))
        sys.exit(answer.status)

    with_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
    return click.command()(with_json(wrapped))


def printable(text: str) -> str:
    """Names come from files, and a terminal obeys the control codes in them."""
    return "".join(one if one.isprintable() else "?" for one in text)


def columns(rows: list[list[str]], right_from: int = 99) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.rjust(width) if index >= right_from else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


@contextmanager
def watched() -> Iterator["Watch"]:
    """Progress on a terminal's standard error.

    The first Ctrl-C stops cleanly, the second at once.
    """
    from edgeviewer.jobs.watch import Watch

    with _progress_bar() as report:
        watch = Watch(report)

        def stop(*_: object) -> None:
            watch.stop.set()
            signal.signal(signal.SIGINT, signal.default_int_handler)

        previous = signal.signal(signal.SIGINT, stop)
        try:
            yield watch
        finally:
            signal.signal(signal.SIGINT, previous)


@contextmanager
def _progress_bar() -> Iterator[Callable[["Progress"], None]]:
    if not sys.stderr.isatty():
        yield _log_lines()
        return
    from rich import console, progress

    text = functools.partial(progress.TextColumn, markup=False)
    parts = (text("{task.description}"), progress.BarColumn(), text("{task.fields[figures]}"))
    with progress.Progress(
        *parts, console=console.Console(stderr=True), transient=True, refresh_per_second=5
    ) as bar:
        task = bar.add_task("", total=None, figures="")
        yield lambda now: bar.update(
            task,
            description=printable(now.activity),
            completed=now.done,
            total=now.total or None,
            figures=now.figures,
        )


def _log_lines() -> Callable[["Progress"], None]:
    """For a log file: a line at each tenth of the work."""
    last_tenth = 0

    def report(now: "Progress") -> None:
        nonlocal last_tenth
        if now.per_second and (tenth := 10 * now.done // now.total) > last_tenth:
            last_tenth = tenth
            click.echo(f"{now.activity} {now.figures}", err=True)

    return report
