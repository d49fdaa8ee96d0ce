"""Plain dataclasses, because a worker in another Python has only the standard library and numpy."""

from dataclasses import dataclass, replace
from typing import Any, Literal

Precision = Literal["f32", "f16", "bf16"]
FASTEST = "fastest"


@dataclass(frozen=True)
class Backend:
    """What the user asks for. Whatever is empty or 0 comes from the spec, or is automatic."""

    runtime: str = ""
    devices: tuple[str, ...] = ()
    precision: Precision | None = None
    threads: int = 0
    compile_cache: bool = False
    libraries: tuple[str, ...] = ()  # custom operators, extensions or delegates
    python: str = ""  # on the target, if there is one
    target: str = ""  # ssh://... or adb://...
    runner: str = ""  # the file that describes a native runner

    @classmethod
    def parse(cls, text: str, **others: Any) -> "Backend":
        """From `RUNTIME[:DEVICE[,DEVICE...]][@PRECISION]`."""
        text, _, precision = text.partition("@")
        runtime, _, devices = text.partition(":")
        preferred = tuple(filter(None, map(str.strip, devices.split(","))))
        if precision:
            others["precision"] = precision.strip().lower()
        return cls(runtime.strip().lower(), preferred, **others)

    def __str__(self) -> str:
        devices = ":" + ",".join(self.devices) if self.devices else ""
        return (
            self.runtime
            + devices
            + (f"@{self.precision}" if self.precision and self.runtime else "")
        )


@dataclass(frozen=True)
class UsedBackend:
    """What really ran. `fallback` says why, where that is not what was asked."""

    runtime: str
    title: str
    version: str
    device: str
    precision: str
    threads: int
    fallback: str = ""
    emulated: bool = False
    from_cache: bool = False
    stages: tuple[tuple[str, "UsedBackend"], ...] = ()
    target: str = ""  # the device's address, and in brackets its name, system and CPU
    weights: str = ""  # their type in the model's file, such as int8, unless that is float32

    def with_weights(self, weights: str) -> "UsedBackend":
        """Runtimes report the precision of their float layers, even for a quantised model."""
        precision = self.precision
        if weights.startswith("int"):
            precision = weights if precision == "f32" else f"{weights}+{precision}"
        return replace(self, precision=precision, weights=weights)

    @property
    def extra_steps(self) -> dict[str, str]:
        """The titles of the timings that follow the four of every run."""
        stages = {f"stage {name}": f"Stage {name}" for name, _ in self.stages}
        return stages | ({"transfer": "Transfer"} if self.target else {})

    def __str__(self) -> str:
        if self.stages:
            return " + ".join(dict.fromkeys(str(used) for _, used in self.stages))
        place = f", {self.target.partition(' (')[0]}" if self.target else ""
        text = f"{self.title} {self.device} {self.precision}"
        if self.weights and self.weights not in self.precision.split("+"):
            text += f" ({self.weights} weights)"
        if self.emulated:
            text += " (emulated)"
        return text + place
