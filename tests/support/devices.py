"""A board that is a real sshd on loopback, and a phone that is a stand-in for adb."""

import getpass
import importlib.util
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
import venv
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest

HERE = Path(__file__).parent


def wait_for(condition, seconds=30):
    until = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < until
        time.sleep(0.02)


def executable(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def bare_python(folder):
    """An environment with numpy and onnxruntime, and nothing else."""
    venv.create(folder)
    (site,) = folder.glob("lib/*/site-packages")
    for name in ("numpy", "onnxruntime"):
        package = Path(importlib.util.find_spec(name).origin).parent
        for path in filter(Path.exists, (package, package.with_suffix(".libs"))):
            (site / path.name).symlink_to(path)
    return str(folder / "bin/python")


class Board(NamedTuple):
    home: Path
    python: str
    server: psutil.Process
    target: str = "ssh://board"

    def pull_the_cable(self):
        for process in self.server.children():
            process.kill()


@contextmanager
def serving(folder, sshd):
    """Gives the board, and the PATH on which `ssh` knows it."""
    (home := folder / "home").mkdir(parents=True)
    for key in ("host", "user"):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True
        )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nAuthenticationMethods publickey\nUsePAM no\n"
        f'ForceCommand cd {home} && eval "$SSH_ORIGINAL_COMMAND"\n'
    )
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"HostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\nIdentitiesOnly yes\n"
        f"IdentityAgent none\nIdentityFile {folder}/user\nUserKnownHostsFile {folder}/known\n"
    )
    executable(
        folder / "bin/ssh", f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/config "$@"\n'
    )
    command = [sshd, "-D", "-e", "-f", folder / "sshd_config"]
    with psutil.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(lambda: server.net_connections())
            yield (
                Board(home, bare_python(folder / "a python"), server),
                f"{folder}/bin:{os.environ['PATH']}",
            )
        finally:
            for process in (*server.children(recursive=True), server):
                with suppress(psutil.NoSuchProcess):
                    process.kill()


@pytest.fixture
def board(home, tmp_path_factory, monkeypatch):
    sshd = os.environ.get("EDGEVIEWER_SSHD") or pytest.skip(
        "EDGEVIEWER_SSHD names no OpenSSH server"
    )
    with serving(tmp_path_factory.mktemp("board"), sshd) as (made, path):
        monkeypatch.setenv("PATH", path)
        yield made


@pytest.fixture
def adb(tmp_path_factory, monkeypatch):
    """The phone's folder. Its serial is usb-1."""
    phone = tmp_path_factory.mktemp("phone")
    (phone / "tmp").mkdir()
    command = shlex.join([sys.executable, "-S", str(HERE / "stand_in_adb.py")])
    executable(phone / "bin/adb", f'#!/bin/sh\nexec {command} "$@"\n')
    monkeypatch.setenv("PHONE", str(phone))
    monkeypatch.setenv("PATH", f"{phone}/bin:{os.environ['PATH']}")
    return phone


def runner(folder, preset="qnn_executor_runner", more=""):
    program = "run $(it); 'now'"
    executable(folder / program, f"#!{sys.executable}\n{(HERE / 'stand_in_runner.py').read_text()}")
    (folder / "runner.toml").write_text(
        f'\ufeffpreset = "{preset}"\r\nprogram = "{program}"\r\n{more}'
    )
    return folder / "runner.toml"
