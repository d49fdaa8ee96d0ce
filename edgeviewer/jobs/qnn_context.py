"""A model compiled ahead of time for one Qualcomm chip's HTP."""

import tempfile
from pathlib import Path

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import read_bytes, write_bytes
from edgeviewer.jobs import engine
from edgeviewer.jobs.engine import Channel
from edgeviewer.jobs.outputs import Inputs, check_outputs
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.jobs.watch import Watch

# QNN's number for each chip, and the version of its HTP.
CHIPS = {
    "SM8450": (36, 69),
    "SM8475": (42, 69),
    "SM8550": (43, 73),
    "SM8650": (57, 75),
    "SM8750": (69, 79),
}


def compile_for(
    chip: str, model: Path, output: Path, overwrite: bool = False, watch: Watch | None = None
) -> None:
    if chip.upper() not in CHIPS:
        raise EdgeviewerError(chip, "is not a known chip", f"Choose from {', '.join(CHIPS)}.")
    if (model.suffix.lower(), output.suffix.lower()) != (".onnx", ".bin"):
        raise EdgeviewerError(
            model, "cannot be compiled to that", "A context binary is a .bin from an .onnx."
        )
    check_outputs([output], Inputs.of_model(ModelRequest(model)), overwrite)
    with tempfile.TemporaryDirectory() as scratch:
        made = engine.call(_compile, (model, CHIPS[chip.upper()], Path(scratch)), model, watch)
        write_bytes(output, read_bytes(made), overwrite=overwrite)


def _compile(request: tuple[Path, tuple[int, int], Path], channel: Channel) -> Path:
    from edgeviewer.runtimes.onnxruntime import write_qnn_context

    return write_qnn_context(*request)
