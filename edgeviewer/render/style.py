from typing import Literal, NamedTuple

from edgeviewer.core.objects import Mark, Outcome

Bgr = tuple[int, int, int]

# After Okabe and Ito's and Paul Tol's colour-blind safe sets, lightened to carry dark text.
CLASS_COLOURS = (
    "#56B4E9", "#F5A623", "#2FC99B", "#E891C3", "#F0E442",
    "#FF7A45", "#9C9CFF", "#BBCC33", "#99E6F2", "#FFB8B0",
)  # fmt: skip
OUTCOME_COLOURS = {
    Outcome.HIT: "#4CB8F5",
    Outcome.FALSE: "#FF7A33",
    Outcome.MISSED: "#F5E13D",
    Outcome.IGNORED: "#A9B0BC",
    Outcome.UNSCORED: "#DDE1E8",
}


TAG_COLOURS = {
    "same": "#A9B0BC",
    "lost": "#FF7A33",
    "gained": "#4CB8F5",
    "relabelled": "#E891C3",
    "moved": "#F5E13D",
    "re-scored": "#2FC99B",
}


class Style(NamedTuple):
    """What an overlay shows. `label` narrows it to one class."""

    threshold: float = 0.25
    predictions: bool = True
    truth: bool = True
    labels: bool = True
    colour_by: Literal["class", "outcome"] = "class"
    label: int | None = None
    line_width: float = 2
    text_size: float = 11
    fill: bool = False

    def magnified(self, times: float) -> "Style":
        return self._replace(line_width=self.line_width * times, text_size=self.text_size * times)

    def colour(self, mark: Mark) -> str:
        if mark.tag in TAG_COLOURS:
            return TAG_COLOURS[mark.tag]
        if self.colour_by == "outcome":
            return OUTCOME_COLOURS[mark.outcome]
        return class_colour(mark.label)

    def shows(self, mark: Mark) -> bool:
        return self.truth if mark.score is None and not mark.tag else self.predictions


def class_colour(label: int) -> str:
    return CLASS_COLOURS[label % len(CLASS_COLOURS)]


def bgr(colour: str) -> Bgr:
    red, green, blue = bytes.fromhex(colour[1:])
    return blue, green, red
