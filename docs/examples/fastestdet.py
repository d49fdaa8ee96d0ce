"""A decoder of your own, here for FastestDet.

edgeviewer run FastestDet.onnx DATASET --decoder fastestdet.py
"""

import numpy as np

# Optional: where the diagnosis starts from. Any setting of docs/models.md may be given.
SETTINGS = {"channels": "bgr", "resize": "stretch", "min_score": 0.01}


def decode(outputs: dict[str, np.ndarray], width: int, height: int) -> tuple[np.ndarray, ...]:
    """Corners [n, 4] in pixels of the model's input, scores [n] and class indexes [n]."""
    (grid,) = next(iter(outputs.values()))  # objectness, x, y, w, h, classes; rows; columns
    channels, rows, columns = grid.shape
    cells = grid.reshape(channels, -1).T
    row, column = np.divmod(np.arange(len(cells)), columns)
    centres = (np.column_stack([column, row]) + np.tanh(cells[:, 1:3])) / (columns, rows)
    sizes = 1 / (1 + np.exp(-cells[:, 3:5]))
    boxes = np.hstack([centres - sizes / 2, centres + sizes / 2]) * (width, height, width, height)
    scores = cells[:, 0] ** 0.6 * cells[:, 5:].max(axis=1) ** 0.4
    return boxes, scores, cells[:, 5:].argmax(axis=1)
