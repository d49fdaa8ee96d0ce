from collections.abc import Iterator
from contextlib import contextmanager


class EdgeviewerError(Exception):
    """Unusable input: what it was, why it cannot be used, and what to do next."""

    def __init__(self, source: object, cause: str, fix: str = "") -> None:
        self.source, self.cause, self.fix = str(source), cause.strip().rstrip("."), fix
        super().__init__(self.source, self.cause, fix)

    def __str__(self) -> str:
        return f"{self.source}: {self.cause}. {self.fix}".rstrip()


class OutputExistsError(EdgeviewerError):
    """Nothing was written; asking again with `overwrite` replaces the file."""


class ConsentNeededError(EdgeviewerError):
    """`source` is code that was not run; asking again with `allow_code` runs it."""


class OutsideFileError(EdgeviewerError):
    """`source` lies outside the folder of the file that names it, and was not read.

    Asking again with `allow_outside` reads it.
    """


class UnknownFamilyError(EdgeviewerError):
    """The model runs, but no decoder knows its outputs."""


class NoLayersError(EdgeviewerError):
    """Outputs can be compared, but not what is inside."""


class RuntimeLostError(EdgeviewerError):
    """The process or device that ran the model has gone, so no further image can be run."""


class InternalError(EdgeviewerError):
    """A fault of edgeviewer's own, and not of the input. The log file has its traceback."""


class StoppedError(Exception):
    """The user stopped a job before it had anything to return."""


def error_called(name: str, source: str, cause: str, fix: str) -> EdgeviewerError:
    """One that was raised in another process."""
    kinds = {kind.__name__: kind for kind in EdgeviewerError.__subclasses__()}
    return kinds.get(name, EdgeviewerError)(source, cause, fix)


@contextmanager
def reading(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"cannot be read ({error.strerror or error})"
        raise EdgeviewerError(path, cause, "Check the path and its permissions.") from error


@contextmanager
def writing(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"cannot be written ({error.strerror or error})"
        fix = "Choose a folder that you can write to and that has free space."
        raise EdgeviewerError(path, cause, fix) from error
