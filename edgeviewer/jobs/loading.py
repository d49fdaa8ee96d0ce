"""Inside the engine: the session for a request, in its stages and at its shapes."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from edgeviewer.core.backend import Backend
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.models.inputs import Feeder, ImageInput, find_image_input
from edgeviewer.models.preprocess import CHANNEL_COUNTS
from edgeviewer.models.spec import ModelSpec, Stage
from edgeviewer.runtimes.opening import open_session
from edgeviewer.runtimes.session import Session, Shape
from edgeviewer.runtimes.staged import LoadedStage, StagedSession

_NUMBERED_ROW_WIDTHS = (3, 7)  # tables whose rows say which image they belong to


def load(request: ModelRequest) -> Session:
    """The request must be complete."""
    spec = ModelSpec().updated(request.settings)
    if spec.stages:
        return StagedSession(request.path, [_load_stage(stage, request) for stage in spec.stages])
    trusted = request.trusts(request.path)
    session = open_session(
        request.path,
        request.backend,
        allow_code=trusted,
        size=(spec.width, spec.height) if "width" in request.settings else None,
    )
    try:
        image = find_image_input(session.model, session.inputs)
    except EdgeviewerError:  # it can still be validated on tensor files
        return session
    if (wanted := _wanted(image, request, spec)) == image:
        return session
    session.close()
    shapes = _shapes(session, wanted)
    try:
        session = open_session(request.path, request.backend, shapes, trusted)
        _try_once(session, wanted)
    except EdgeviewerError as error:
        size = f"{wanted.width}x{wanted.height}" if wanted.width else "each image's own size"
        batch = f" in batches of {wanted.batch}" if wanted.batch != image.batch else ""
        fix = f"Run it as exported ({image.tensor}), or export it with free dimensions."
        raise EdgeviewerError(
            request.path, f"cannot be reshaped to {size}{batch} ({error.cause})", fix
        ) from error
    return session


def _load_stage(stage: Stage, request: ModelRequest) -> LoadedStage:
    own, shared = Backend.parse(stage.backend), request.backend
    backend = (
        replace(
            shared, runtime=own.runtime, devices=own.devices, precision=own.precision, python=""
        )
        if own.runtime
        else shared
    )
    return LoadedStage(
        stage.name,
        open_session(Path(stage.file), backend, allow_code=request.trusts(stage.file)),
        stage.inputs,
    )


def _wanted(image: ImageInput, request: ModelRequest, spec: ModelSpec) -> ImageInput:
    """Only fixed dimensions need changing."""
    if image.batch and request.batch > image.batch:
        image = image._replace(batch=request.batch)
    if spec.resize in ("native", "short-side"):
        return image._replace(width=None, height=None)
    return image._replace(
        width=image.width and request.settings.get("width", image.width),
        height=image.height and request.settings.get("height", image.height),
    )


def _shapes(session: Session, image: ImageInput) -> dict[str, Shape]:
    sides = (image.height, image.width)
    picture = (image.channels, *sides) if image.layout == "nchw" else (*sides, image.channels)
    shapes = {
        one.name: (image.batch, *(sides if len(one.shape) == 3 else one.shape[1:]))
        for one in session.inputs
        if len(one.shape) > 1
    }
    return shapes | {image.tensor.name: (image.batch, *picture)[-len(image.tensor.shape) :]}


def _try_once(session: Session, image: ImageInput) -> None:
    """A graph with a size built in may still run, and merge the images of a batch."""
    channels = next(
        name for name, count in CHANNEL_COUNTS.items() if count == (image.channels or 3)
    )
    spec = ModelSpec().updated(
        {
            "width": image.width or 352,
            "height": image.height or 288,
            "layout": image.layout,
            "channels": channels,
        }
    )
    outputs = session.infer(
        Feeder(session.model, session.inputs, spec)(
            [np.zeros((spec.height, spec.width, 3), np.uint8)]
        )
    )
    for name, tensor in outputs.items() if (image.batch or 1) > 1 else ():
        if tensor.shape[:1] != (image.batch,) and tensor.shape[-1:] not in zip(
            _NUMBERED_ROW_WIDTHS
        ):
            raise EdgeviewerError(
                session.model, f"its output {name} {list(tensor.shape)} mixes the images"
            )
