"""Checks on the numbers and choices that a caller gives. NaN passes none of them."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from edgeviewer.core.errors import EdgeviewerError


def check_number(name: str, value: object, low: float, high: float = math.inf) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    number = float(value) if is_number else math.nan  # type: ignore[arg-type]
    if not (math.isfinite(number) and low <= number <= high):
        raise EdgeviewerError(name, f"cannot be {value!r}", f"Give a number {_span(low, high)}.")


def check_count(name: str, value: object, low: int, high: float = math.inf) -> None:
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (is_whole and low <= int(value) <= high):  # type: ignore[call-overload]
        fix = f"Give a whole number {_span(low, high)}."
        raise EdgeviewerError(name, f"cannot be {value!r}", fix)


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise EdgeviewerError(name, f"cannot be {value!r}", f"Choose from {', '.join(choices)}.")


def check_type(name: str, value: object, kind: type, wanted: str) -> None:
    if not isinstance(value, kind):
        raise EdgeviewerError(name, f"cannot be {value!r}", f"Give {wanted}.")


def _span(low: float, high: float) -> str:
    return f"of {low:g} or more" if high == math.inf else f"from {low:g} to {high:g}"
