"""The record of trying other set-ups on a few images."""

from typing import Literal

from msgspec import Struct

from edgeviewer.models.spec import Settings, Setup

Verdict = Literal["fits", "no-fit", "inconclusive"]
CheckOutcome = Literal["kept", "changed", "suggested"]
CLASS_NUMBERING = "Class numbering"
CHANNEL_ORDER = "Channel order"


class Check(Struct, frozen=True):
    """One factor: what it was, the best alternative, and the fit of each on `images` images.

    An alternative that wins is `changed` to, or only `suggested` where the user must decide.
    """

    factor: str
    current: str
    alternative: str
    settings: Settings
    current_fit: float
    alternative_fit: float
    images: int
    outcome: CheckOutcome
    dataset: str = ""  # the labelled dataset on which it was measured, if not the present images

    def __str__(self) -> str:
        now, other = (f"{100 * fit:.1f}" for fit in (self.current_fit, self.alternative_fit))
        on = f"on {self.images} image{'s' * (self.images != 1)}"
        if self.dataset:
            on += f" of {self.dataset}"
        if self.outcome == "kept":
            close = ", too close to switch" if self.alternative_fit > self.current_fit else ""
            return (
                f"{self.factor}: kept {self.current} (fit {now}; "
                f"{self.alternative} {other} {on}{close})"
            )
        if self.outcome == "changed":
            return (
                f"{self.factor}: changed from {self.current} to "
                f"{self.alternative} (fit {now} → {other} {on})"
            )
        return (
            f"{self.factor}: your {self.current} looks wrong; "
            f"{self.alternative} fits better ({now} → {other} {on})"
        )


class Diagnosis(Struct, frozen=True):
    verdict: Verdict
    labelled: bool
    fit: float
    checks: list[Check]
    inferences: int
    cached: bool = False  # it was made earlier, on the same images

    @property
    def summary(self) -> str:
        if self.verdict == "no-fit":
            return "No set-up that was tried makes this model agree with the labels."
        if carried := next((check for check in self.checks if check.dataset), None):
            return (
                f"The set-up is as corrected against the labels of {carried.dataset}; "
                "these images have none to confirm it."
            )
        if self.verdict == "inconclusive":
            return "These images do not settle the set-up; more images, with labels, would."
        if self.having("suggested"):
            return "One of your settings looks wrong."
        basis = "the labels" if self.labelled else "mirror images, as there are no labels"
        done = "corrected" if self.having("changed") else "confirmed"
        return f"The set-up was {done} against {basis}."

    def having(self, outcome: str) -> list[Check]:
        return [check for check in self.checks if check.outcome == outcome]

    @property
    def suggested_settings(self) -> Settings:
        return {
            name: value
            for check in self.having("suggested")
            for name, value in check.settings.items()
        }

    def apply(self, setup: Setup) -> Setup:
        for check in self.having("changed"):
            setup = setup.with_settings(check.settings, "measured", str(check))
        return setup
