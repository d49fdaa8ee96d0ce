"""What every subcommand shares: --json, errors, progress and Ctrl-C."""

import functools
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from edgeviewer.core.errors import EdgeviewerError, InternalError, StoppedError

if TYPE_CHECKING:
    from edgeviewer.jobs.watch import Progress, Watch

CHECK_FAILED = 1
UNUSABLE_INPUT = 2
OWN_FAULT = 3
INTERRUPTED = 130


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
            with own_faults_logged():
                answer = function(**options)
                output = to_json(answer.data) if as_json else _as_text(answer.lines())
        except StoppedError:
            click.echo("Stopped.", err=True)
            answer = Answer({"error": "Stopped."}, list, INTERRUPTED)
            output = to_json(answer.data) if as_json else b""
        except EdgeviewerError as error:
            message = storable(str(error))
            click.echo(f"Error: {printable(message)}", err=True)
            status = OWN_FAULT if isinstance(error, InternalError) else UNUSABLE_INPUT
            answer = Answer({"error": message}, list, status)
            output = to_json(answer.data) if as_json else b""
        if output:
            click.echo(output)
        sys.exit(answer.status)

    with_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
    return click.command()(with_json(wrapped))


@contextmanager
def own_faults_logged() -> Iterator[None]:
    """Turn any exception that was not meant for the user into an error that says whose it is."""
    try:
        yield
    except (EdgeviewerError, StoppedError, click.ClickException):
        raise
    except MemoryError as error:
        fix = "Close other programs, or use fewer images (--limit)."
        raise EdgeviewerError("This job", "is too large for the memory available", fix) from error
    except Exception as error:
        from edgeviewer.core import log

        raise log.own_fault(log.traceback_of(error)) from error


def _as_text(lines: list[str]) -> bytes:
    return "\n".join(map(printable, lines)).encode(sys.stdout.encoding or "utf-8", "replace")


def milliseconds(time: float | None) -> str:
    return "-" if time is None else f"{time:.2f}"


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
