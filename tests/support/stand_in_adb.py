"""adb's devices, shell, push and pull, for a phone that is the folder PHONE."""

import os
import shutil
import sys
from pathlib import Path

phone, arguments, options = Path(os.environ["PHONE"]), sys.argv[1:], {}
while arguments[0].startswith("-"):
    flag, options[flag], *arguments = arguments
verb, *rest = (one.replace("/data/local/tmp", str(phone / "tmp")) for one in arguments)
plugged = not (phone / "unplugged").exists()
if verb == "devices":
    print("List of devices attached\n" + f"{options.get('-H', 'usb')}-1\tdevice\n" * plugged)
elif options.get("-s") != "usb-1" or not plugged:
    sys.exit(f"adb: device '{options.get('-s')}' not found")
elif verb == "shell":
    os.execvp("sh", ["sh", "-c", " ".join(rest)])
elif verb == "push":
    if (phone / "full").exists():
        sys.exit("adb: error: failed to copy: remote write failed: No space left on device")
    for source in rest[:-1]:
        shutil.copyfile(source, Path(rest[-1], Path(source).name))
else:
    shutil.copytree(rest[0], Path(rest[1], Path(rest[0]).name))
