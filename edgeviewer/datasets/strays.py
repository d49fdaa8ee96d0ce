"""Files that lie among labels and are none: documents, and what edgeviewer itself wrote."""

import re
from pathlib import Path

from edgeviewer.datasets.layouts import stem_of
from edgeviewer.datasets.listing import head

_DOCUMENT = re.compile(
    r"readme.*|(.*[-_. ])?(licen[cs]es?|readme|notes?|attributions?|credits|copyright)"
    r"|copying|changelog|citation|authors|sources|todo|requirements|(md5|sha\d+|check)sums?"
)
_STARTS_OF_OUTPUTS = (
    r"\[\s*\]\s*$",  # COCO results without a detection
    r'\[\s*\{(?=[^{}]*"image_id")(?=[^{}]*"score")',  # COCO results
    r'\{[^\[]*"(unit|displayTimeUnit)"\s*:\s*"ms"',  # timings and traces
    r'\{.*"split"\s*:.*"splits"\s*:.*"notes"\s*:',  # what --json prints
    r"class[,;]objects[,;]",  # metrics
    r"image[,;]note\s*(\n|$)",  # stars
    r"output_name[,;]similarity",  # the validation log
    r"# [^\n]* \[[\d, ]*\]\r?\n",  # a tensor as text
    r"(<\?xml[^>]*>\s*)?<net\s",  # an OpenVINO model
    r"(?i:<!doctype html)",  # a report
    r"SQLite format 3",  # a run
)
_OUTPUT = re.compile("|".join(_STARTS_OF_OUTPUTS), re.DOTALL)


def is_document(name: str) -> bool:
    """Say whether this is the name of a README, a licence, notes or the like."""
    return bool(_DOCUMENT.fullmatch(stem_of(name).lower()))


def is_output(path: Path) -> bool:
    return bool(_OUTPUT.match(head(path, 4000)))


def is_stray(path: Path) -> bool:
    return is_document(path.name) or is_output(path)
