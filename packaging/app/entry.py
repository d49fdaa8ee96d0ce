"""The built app's start. It is also its own engine and converter, which it starts as a Python."""

import os
import sys

# ssh, adb and other Pythons must not load the app's libraries.
if sys.platform == "linux":
    os.environ["LD_LIBRARY_PATH"] = os.environ.pop("LD_LIBRARY_PATH_ORIG", "")
    if not os.environ["LD_LIBRARY_PATH"]:
        del os.environ["LD_LIBRARY_PATH"]
os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"

if sys.argv[1:3] in (["-P", "-c"], ["-B", "-c"]):
    code, sys.argv = sys.argv[3], ["-c", *sys.argv[4:]]
    exec(code, {"__name__": "__main__"})
else:
    from edgeviewer.__main__ import main

    main()
