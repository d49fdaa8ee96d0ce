from typing import Literal

from msgspec import Struct

Precision = Literal["f32", "f16", "bf16"]


class Backend(Struct, frozen=True):
    """What the user asks for.

    An empty runtime follows the model's format; 0 threads is automatic.
    """

    runtime: str = ""
    devices: tuple[str, ...] = ()
    precision: Precision = "f32"
    threads: int = 0

    @classmethod
    def parse(cls, text: str, precision: Precision = "f32", threads: int = 0) -> "Backend":
        """From `RUNTIME[:DEVICE[,DEVICE...]]`."""
        runtime, _, devices = text.partition(":")
        preferred = tuple(filter(None, map(str.strip, devices.split(","))))
        return cls(runtime.strip().lower(), preferred, precision, threads)

    def __str__(self) -> str:
        return self.runtime + (":" + ",".join(self.devices) if self.devices else "")


class UsedBackend(Struct, frozen=True):
    """What really ran. `fallback` says why, where that is not what was asked."""

    runtime: str
    title: str
    version: str
    device: str
    precision: str
    threads: int
    fallback: str = ""

    def __str__(self) -> str:
        return f"{self.title} {self.device} {self.precision}"
