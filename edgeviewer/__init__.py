"""Run vision models on edge runtimes, see their boxes, and measure accuracy and latency."""

import importlib
from typing import TYPE_CHECKING

from edgeviewer.core import VERSION as __version__
from edgeviewer.core.errors import EdgeviewerError

if TYPE_CHECKING:
    from edgeviewer.api import (
        DEMO_DATASET,
        DEMO_MODEL,
        Evaluation,
        Style,
        Watch,
        annotate_video,
        backends,
        bench,
        compare,
        convert,
        export,
        inspect,
        open_dataset,
        open_run,
        quantize,
        resume,
        run,
        score,
        validate,
    )

__all__ = [
    "DEMO_DATASET",
    "DEMO_MODEL",
    "EdgeviewerError",
    "Evaluation",
    "Style",
    "Watch",
    "__version__",
    "annotate_video",
    "backends",
    "bench",
    "compare",
    "convert",
    "export",
    "inspect",
    "open_dataset",
    "open_run",
    "quantize",
    "resume",
    "run",
    "score",
    "validate",
]


def __getattr__(name: str) -> object:
    """The API loads on first use, which keeps the command line's start quick."""
    if name in __all__:
        return getattr(importlib.import_module("edgeviewer.api"), name)
    raise AttributeError(f"module 'edgeviewer' has no attribute {name!r}")
