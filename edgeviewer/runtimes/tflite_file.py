"""Facts read straight from a .tflite file, so that they hold on whichever runtime runs it."""

from pathlib import Path

from edgeviewer.core.files import read_bytes
from edgeviewer.runtimes.flatbuffer import Table

_NORMALIZATION_OPTIONS = 1


def normalisation(path: Path) -> tuple[list[float], list[float]] | None:
    """The first input's mean and standard deviation, where TFLITE_METADATA states them."""
    model = Table(read_bytes(path))
    for entry in model.children(6):
        if entry.blob(0) != b"TFLITE_METADATA":
            continue
        stored = model.children(4)[entry.number(1, "I")].blob(0)
        graphs = Table(stored).children(3) if stored else []
        inputs = graphs[0].children(2) if graphs else []
        for unit in inputs[0].children(4) if inputs else []:
            options = unit.child(1)
            if options and unit.number(0, "B") == _NORMALIZATION_OPTIONS:
                return options.numbers(0, "f"), options.numbers(1, "f")
    return None


def quantisation(path: Path) -> dict[str, tuple[float, int]]:
    """Scale and zero point of each quantised input and output, by tensor name."""
    graph = Table(read_bytes(path)).children(2)[0]
    tensors, found = graph.children(0), {}
    for field in (1, 2):
        for index in graph.numbers(field, "i"):
            parameters = tensors[index].child(4)
            if parameters and (scales := parameters.numbers(2, "f")):
                zero_points = parameters.numbers(3, "q") or [0]
                found[tensors[index].blob(3).decode()] = scales[0], zero_points[0]
    return found
