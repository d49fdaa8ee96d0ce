"""A shell and file transfer on the machine that runs the model: this one, or over ssh or adb."""

import os
import re
import shlex
import subprocess
import tarfile
import tempfile
import uuid
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from edgeviewer.core.errors import EdgeviewerError, RuntimeLostError
from edgeviewer.core.processes import NO_WINDOW, last_words

_MOST_TEXT = 16 << 20
_HOST = r"(?:\w[\w.-]*|\[[0-9a-f:.]+\])"
_SSH = re.compile(rf"ssh://((?:\w[\w.@-]*@)?{_HOST})(?::(\d+))?/?", re.IGNORECASE)
_ADB = re.compile(rf"adb://(?:({_HOST})(?::(\d+))?/(?!/))?([^/\s]*)", re.IGNORECASE)
_FACTS = (
    "getprop ro.product.model 2>/dev/null | grep . || uname -n; uname -sm; "
    "getprop ro.soc.model 2>/dev/null | grep . || "
    "sed -n -E 's/^(model name|Hardware|Model)[^:]*: *//p' /proc/cpuinfo 2>/dev/null | tail -n 1"
)


class Link:
    """To this machine. Scripts are for a POSIX shell; what they return is never trusted."""

    title = "This machine"
    advice = "Check the runner's file."
    scratch = tempfile.gettempdir()

    def command(self, script: str) -> list[str]:
        return ["sh", "-c", script]

    def start(self, command: list[str], **pipes: object) -> "subprocess.Popen[bytes]":
        try:
            return subprocess.Popen(command, creationflags=NO_WINDOW, **pipes)  # type: ignore[call-overload,no-any-return]
        except OSError as error:
            cause = f"cannot be started ({error.strerror})"
            raise RuntimeLostError(command[0], cause, "Install it, on your PATH.") from error

    def call(
        self,
        command: list[str],
        failure: str,
        given: IO[bytes] | None = None,
        most: int = _MOST_TEXT,
        filling: Path | None = None,
    ) -> bytes:
        """Its output. It is ended if that, with the folder that it is `filling`, passes `most`."""
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as log:
            process = self.start(
                command, stdin=given or subprocess.DEVNULL, stdout=output, stderr=log
            )
            while True:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.02)
                sizes = [os.fstat(one.fileno()).st_size for one in (output, log)]
                if sum(sizes) + _size_of(filling) > most + (1 << 16):
                    process.kill()
                    process.wait()
                    raise RuntimeLostError(self.title, f"{failure} (it sent too much)", self.advice)
                if process.returncode is not None:
                    break
            if process.returncode:
                how = last_words(process.returncode, log if sizes[1] else output)
                raise RuntimeLostError(self.title, f"{failure} ({how})", self.advice)
            output.seek(0)
            return output.read()

    def run(self, script: str, failure: str, given: IO[bytes] | None = None) -> str:
        return self.call(self.command(script), failure, given).decode(errors="replace")

    @cached_property
    def facts(self) -> str:
        """Its name, system and CPU."""
        lines = self.run(_FACTS, "cannot be reached").splitlines()[-3:]
        return ", ".join(filter(None, (line.strip()[:80] for line in lines)))

    def push(self, folder: Path, remote: str) -> None:
        """The files of one folder into another."""
        with tempfile.TemporaryFile() as packed:
            with tarfile.open(fileobj=packed, mode="w", dereference=True) as archive:
                for path in folder.iterdir():
                    archive.add(path, path.name)
            packed.seek(0)
            self.run(f"tar -xomf - -C {shlex.quote(remote)}", "cannot take the files", packed)

    def pull(self, remote: str, most: int) -> dict[str, bytes]:
        """A folder's files, of `most` bytes in all."""
        command = self.command(f"tar -cf - -C {shlex.quote(remote)} .")
        with tempfile.TemporaryFile() as packed:
            packed.write(self.call(command, "cannot return the outputs", most=most))
            packed.seek(0)
            try:
                with tarfile.open(fileobj=packed, mode="r:") as archive:
                    plain = (one for one in archive if one.isreg() and not one.issparse())
                    return {Path(one.name).name: _read(archive.extractfile(one)) for one in plain}
            except tarfile.TarError as error:
                raise RuntimeLostError(
                    self.title, f"returned damaged outputs ({error})", self.advice
                ) from error

    def workspace(self) -> tuple[str, "subprocess.Popen[bytes]"]:
        """A new folder, which the device removes when that process's input ends, however we end."""
        folder = f"{self.scratch}/edgeviewer-{uuid.uuid4().hex}"
        quoted = shlex.quote(folder)
        self.run(f"mkdir -p -m 700 {quoted}", "has no room for a workspace")
        script = f"trap '' HUP PIPE; cat >/dev/null; rm -rf {quoted}"
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return folder, self.start(
            self.command(script), stdin=subprocess.PIPE, start_new_session=True, **quiet
        )


def _read(file: IO[bytes] | None) -> bytes:
    return file.read() if file else b""


def _size_of(folder: Path | None) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*")) if folder else 0


class Ssh(Link):
    scratch = ".cache/edgeviewer"  # under the home folder, where ssh starts

    def __init__(self, address: str, host: str, port: str | None) -> None:
        self.title = address
        self._place = [
            *(["-p", port] if port else []),
            "--",
            host.replace("[", "").replace("]", ""),
        ]
        self.advice = (
            f"Check its free space, and that `ssh {host}` logs in without asking anything."
        )

    def command(self, script: str) -> list[str]:
        options = (
            "BatchMode=yes",
            "ConnectTimeout=10",
            "ServerAliveInterval=5",
            "ServerAliveCountMax=3",
        )
        return [
            "ssh",
            "-T",
            *(f"-o{one}" for one in options),
            *self._place,
            f"sh -c {shlex.quote(script)}",
        ]


class Adb(Link):
    scratch = "/data/local/tmp"
    advice = "Check its cable and free space, and that `adb devices` lists it as a device."

    def __init__(self, address: str, host: str | None, port: str | None, serial: str) -> None:
        self.title, self.serial = address, serial
        self._server = ["adb", *(["-H", host, "-P", port or "5037"] if host else [])]
        self._adb = [*self._server, "-s", serial]

    def command(self, script: str) -> list[str]:
        if not self.serial:
            raise EdgeviewerError(self.title, "names no device", "`edgeviewer targets` lists them.")
        return [*self._adb, "shell", script]

    def devices(self) -> dict[str, str]:
        """The address of each device on this one's server, and its state."""
        text = self.call([*self._server, "devices"], "cannot list its devices").decode(
            errors="replace"
        )
        server = self.title.rpartition("/")[0]
        return {
            f"{server}/{serial}": state.strip()
            for serial, state in re.findall(r"^(\S+)\t(.*)$", text, re.M)
        }

    def push(self, folder: Path, remote: str) -> None:
        self.call(
            [*self._adb, "push", *map(str, folder.iterdir()), remote], "cannot take the files"
        )

    def pull(self, remote: str, most: int) -> dict[str, bytes]:
        with tempfile.TemporaryDirectory() as folder:
            self.call(
                [*self._adb, "pull", remote, folder],
                "cannot return the outputs",
                None,
                most,
                Path(folder),
            )
            files = (
                one for one in Path(folder).rglob("*") if one.is_file() and not one.is_symlink()
            )
            return {path.name: path.read_bytes() for path in files}


def link_to(target: str) -> Link:
    if not target:
        return Link()
    if found := _SSH.fullmatch(target):
        return Ssh(target, found[1], found[2])
    if found := _ADB.fullmatch(target):
        return Adb(target, found[1], found[2], unquote(found[3]))
    fix = "Write ssh://[USER@]HOST[:PORT] or adb://[SERVER[:PORT]/]SERIAL."
    raise EdgeviewerError(target, "is not a target", fix)
