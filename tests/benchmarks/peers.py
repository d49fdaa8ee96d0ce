"""Against Ultralytics and supervision, which live in the Python that EDGEVIEWER_PEERS names."""

import json
import os
from functools import partial

from inputs import MODELS, repeated_coco128
from measure import EDGEVIEWER, alternate, bare_inference, measure, report

_YOLO_VAL = """
import sys, ultralytics
model, data, size, project = sys.argv[1:]
ultralytics.YOLO(model, task="detect").val(
    data=data, imgsz=int(size), project=project, plots=False, verbose=False, device="cpu"
)
"""
_SUPERVISION = """
import collections, json, pathlib, sys
import cv2, numpy, supervision
results, images, out = map(pathlib.Path, sys.argv[1:])
out.mkdir(exist_ok=True)
rows = collections.defaultdict(list)
for one in json.loads(results.read_text()):
    rows[one["file"]].append(one)
boxes, labels = supervision.BoxAnnotator(), supervision.LabelAnnotator()
for path in images.iterdir():
    picture, ours = cv2.imread(str(path)), rows[path.name]
    if ours:
        found = supervision.Detections(
            numpy.array([one["box"] for one in ours]),
            class_id=numpy.array([one["label"] for one in ours]),
        )
        labels.annotate(boxes.annotate(picture, found), found, [one["text"] for one in ours])
    cv2.imwrite(str(out / f"{path.stem}.png"), picture)
"""


def ultralytics(folder):
    images = repeated_coco128(folder, 8)
    names = "\n".join(f"  {i}: c{i}" for i in range(80))
    data = folder / "peer.yaml"
    data.write_text(f"path: {images}\ntrain: images/val2017\nval: images/val2017\nnames:\n{names}")
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=str(folder))
    (folder / "Ultralytics").mkdir(exist_ok=True)
    (folder / "Ultralytics/Arial.ttf").touch()  # or it would be downloaded
    for size in (320, 640):
        model = MODELS / f"agpl_ultralytics/yolov8n_{size}.onnx"
        ours = (*EDGEVIEWER, "run", model, images, "--json")
        measure(*ours, "--backend", "fastest", "--limit", 128)
        theirs = (os.environ["EDGEVIEWER_PEERS"], "-c", _YOLO_VAL, model, data, size, folder)
        results = alternate(
            bare=partial(bare_inference, model, 1024),
            theirs=lambda theirs=theirs: measure(*theirs),
            default=lambda ours=ours: measure(*ours),
            fastest=lambda ours=ours: measure(*ours, "--backend", "fastest"),
        )
        peer = results.pop("theirs")
        report(f"inference alone at {size}", results.pop("bare"), peer.seconds, "yolo val")
        for name, one in results.items():
            said = json.loads(one.output)
            note = (
                f"{one.megabytes:.0f} MB against {peer.megabytes:.0f}, "
                f"AP {said['metrics']['ap']:.4f}, "
                f"{said['backend']['title']} {said['backend']['precision']}"
            )
            report(f"run at {size}, {name} backend", one.seconds, peer.seconds, "yolo val", note)


def supervision(folder):
    import edgeviewer

    images = repeated_coco128(folder, 8)
    run = edgeviewer.run(MODELS / "agpl_ultralytics/yolov8n_320.onnx", images)
    rows = [
        {
            "file": run.dataset.path(i).name,
            "box": m.box,
            "label": m.label,
            "text": f"{m.name} {m.score:.2f}",
        }
        for i in range(len(run.dataset))
        for m in run.marks(i, 0.25)
        if m.score is not None
    ]
    (boxes := folder / "boxes.json").write_text(json.dumps(rows))
    theirs = os.environ["EDGEVIEWER_PEERS"], "-c", _SUPERVISION, boxes, images / "images/val2017"
    ours = *EDGEVIEWER, "export", run.run.path, "--no-truth", "--overwrite"
    results = alternate(
        theirs=lambda: measure(*theirs, folder / "theirs"),
        ours=lambda: measure(*ours, "-o", folder / "ours"),
    )
    report("export 1,024 PNG", results["ours"].seconds, results["theirs"].seconds, "supervision")
