# pyinstaller packaging/app/edgeviewer.spec    Built and tried on Linux only.
import shutil
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, copy_metadata

here = Path(SPECPATH)
root = here.parents[1]
sys.path.append(str(here))
from notices import notices

ours = [
    ".".join(path.relative_to(root).with_suffix("").parts)
    for path in root.glob("edgeviewer/**/[!_]*.py")
]
# Other runtimes are used from a Python of the user's.
elsewhere = [
    "ai_edge_litert",
    "executorch",
    "huggingface_hub",
    "MNN",
    "ncnn",
    "onnxruntime_qnn",
    "openvino",
    "pnnx",
    "torch",
]
unused = ["matplotlib", "mypy", "pytest", "scipy", "setuptools", "tkinter"]
under_gpl = ["pillow_heif"]  # its wheels hold the x265 encoder
# The quantiser finds these by adding their folders to the import path.
by_path = collect_data_files("onnxruntime", True, includes=["transformers/*.py", "tools/*.py"])
analysis = Analysis(
    [str(here / "entry.py")],
    pathex=[str(root)],
    datas=[
        (str(root / "resources"), "edgeviewer/resources"),
        *copy_metadata("onnxruntime"),
        *by_path,
    ],
    hiddenimports=ours,
    excludes=elsewhere + unused + under_gpl,
    module_collection_mode={"edgeviewer": "py"},  # workers in other Pythons import these sources
)
program = EXE(
    PYZ(analysis.pure),
    analysis.scripts,
    exclude_binaries=True,
    name="edgeviewer",
    icon=None if sys.platform == "linux" else str(root / "resources/icon.png"),
    hide_console="hide-early",
)
folder = COLLECT(program, analysis.binaries, analysis.datas, name="edgeviewer")

built = Path(DISTPATH, "edgeviewer")
packed = {
    name.replace("\\", "/").replace("/", ".").partition(".")[0]
    for name, *_ in [*analysis.pure, *analysis.binaries, *analysis.datas]
}
(built / "THIRD-PARTY-NOTICES.txt").write_text(notices(packed), "utf-8")
if sys.platform == "linux":
    shutil.copy(here / "add-to-desktop.sh", built)
if sys.platform == "darwin":
    BUNDLE(folder, name="edgeviewer.app", icon=str(root / "resources/icon.png"))
