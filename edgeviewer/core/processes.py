"""What every child process needs."""

import os
import platform
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO

NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


def this_machine() -> list[str]:
    """Identify the computer, for answers that do not hold on one that shares its home folder."""
    return [platform.node(), platform.system(), platform.machine()]


def peak_memory() -> int | None:
    """This process's, in bytes."""
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # Linux's getrusage would include the peak of the parent that forked us.
    status = Path("/proc/self/status")
    found = status.exists() and re.search(r"VmHWM:\s*(\d+)", status.read_text())
    return int(found[1]) * 1024 if found else None


def kill_group(leader: int) -> None:
    """With the workers and converters that it started."""
    with suppress(OSError):
        os.killpg(leader, signal.SIGKILL) if os.name == "posix" else os.kill(leader, signal.SIGTERM)


def last_words(code: int, log: IO[bytes]) -> str:
    """How a process ended, with the last line that it wrote to `log`."""
    how = (signal.strsignal(-code) if code < 0 else None) or f"exit status {code}"
    log.seek(max(0, log.seek(0, os.SEEK_END) - 2000))
    last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
    return f"{how}: {last}" if last else how
