"""From a bare Python 3.11+ to the demo or the tests.

python3 packaging/bootstrap.py demo [FILE...]     open the window
python3 packaging/bootstrap.py test [OPTION...]   run the tests; options go to pytest
python3 packaging/bootstrap.py libraries          only install Qt's system libraries (Linux)
"""

import ctypes
import hashlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

# Each library that Qt links to, and its Debian package.
QT_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "fontconfig",
    "libfreetype.so.6": "libfreetype6",
    "libX11.so.6": "libx11-6",
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render.so.0": "libxcb-render0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-shm.so.0": "libxcb-shm0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-util.so.1": "libxcb-util1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
}


def run(*command):
    if status := subprocess.call(list(map(str, command))):
        sys.exit(status)


def is_missing(library):
    try:
        ctypes.CDLL(library)
    except OSError:
        return True
    return False


def install_command(libraries, packages):
    if shutil.which("apt-get"):
        names = " ".join([*(QT_LIBRARIES[one] for one in libraries), *packages])
        return f"apt-get update && apt-get install -y {names}"
    if shutil.which("dnf"):
        return "dnf install -y " + shlex.join(f"{one}()(64bit)" for one in libraries)
    return None


def install_system_packages():
    if sys.platform != "linux":
        return
    libraries = [one for one in QT_LIBRARIES if is_missing(one)]
    packages = [] if importlib.util.find_spec("ensurepip") else ["python3-venv"]
    if not libraries and not packages:
        return
    command = install_command(libraries, packages)
    if not command:
        sys.exit(f"Install these with your package manager, then repeat: {' '.join(libraries)}")
    as_root = [] if os.geteuid() == 0 else ["sudo", "-n"]
    if as_root and not (
        shutil.which("sudo") and subprocess.call([*as_root, "true"], stderr=subprocess.DEVNULL) == 0
    ):
        sys.exit(
            "Qt needs system libraries. Run this, then repeat:\n\n"
            f"  sudo sh -c {shlex.quote(command)}"
        )
    run(*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "sh", "-c", command)


def make_environment(extras):
    """Installs again only when the project's requirements have changed."""
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    stamp = ENVIRONMENT / f"installed-{extras}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing edgeviewer into {ENVIRONMENT}", flush=True)
    run(sys.executable, "-m", "venv", ENVIRONMENT)
    run(
        PYTHON,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--editable",
        f"{ROOT}[{extras}]" if extras else ROOT,
    )
    if "all" in extras:  # ncnn's converter asks for PyTorch, which it does not need for ONNX
        run(PYTHON, "-m", "pip", "install", "--quiet", "--no-deps", "pnnx")
    stamp.write_text(wanted)


def main():
    command, *arguments = sys.argv[1:] or [""]
    if command not in ("demo", "test", "libraries") or sys.version_info < (3, 11):
        sys.exit(__doc__)
    install_system_packages()
    if command == "demo":
        make_environment("")
        run(PYTHON, "-m", "edgeviewer", *(arguments or ["--demo"]))
    elif command == "test":
        make_environment("dev,all")
        os.chdir(ROOT)
        run(PYTHON, "-m", "pytest", *arguments)


if __name__ == "__main__":
    main()
