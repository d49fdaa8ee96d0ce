"""The runs kept in the user's data folder."""

import re
import uuid
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.places import runs_folder
from edgeviewer.runs import file


def new_path(source: Path) -> Path:
    stem = re.sub(r"[^\w.-]+", "_", source.stem)[:40]
    return (
        runs_folder() / f"{datetime.now():%Y%m%d-%H%M%S}-{stem}-{uuid.uuid4().hex[:4]}{file.SUFFIX}"
    )


def recent(most: int = 100) -> list[file.RunHeader]:
    """Newest first. A file that does not open is passed over here, and explained when opened."""
    headers = []
    for path in sorted(runs_folder().glob(f"*{file.SUFFIX}"), reverse=True)[:most]:
        with suppress(EdgeviewerError):
            headers.append(file.read_header(path))
    return sorted(headers, key=lambda header: header.info.created, reverse=True)
