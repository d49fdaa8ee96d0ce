"""Inference runtimes behind one interface: tensors in, tensors out.

Whatever `worker` imports also runs in other Pythons, from 3.10, that have only numpy and a runtime.
"""

import os


def switch_telemetry_off() -> None:
    """Call this before any runtime is imported. It lasts, so it is for our own processes.

    Each of these reports usage, or downloads an SDK, from its first import unless told not to.
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ["EXECUTORCH_BUILDING_WHEEL"] = "1"
