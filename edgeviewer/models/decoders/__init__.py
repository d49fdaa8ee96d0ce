"""The model families. Recognition asks them in this order, the most distinctive first."""

from pathlib import Path

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.objects import Detections
from edgeviewer.models.decoders import (
    anchor_heads,
    classifier,
    darknet,
    lists,
    nanodet,
    pairs,
    tables,
    yolo,
    yunet,
)
from edgeviewer.models.decoders.family import Family
from edgeviewer.models.decoders.script import script_family
from edgeviewer.models.spec import ModelSpec

FAMILIES = {
    "yunet": yunet.YUNET,
    "yolov3-indexed": lists.YOLOV3_INDEXED,
    "tf-object-detection": lists.TF_OBJECT_DETECTION,
    "tflite-postprocess": lists.TFLITE_POSTPROCESS,
    "torchvision": lists.TORCHVISION,
    "rt-detr-lists": lists.RT_DETR_LISTS,
    "detection-output": tables.DETECTION_OUTPUT,
    "yolov7-end2end": tables.YOLOV7_END_TO_END,
    "yolo-end2end": tables.END_TO_END,
    "classifier": classifier.CLASSIFIER,
    "darknet": darknet.DARKNET,
    "nanodet": nanodet.NANODET,
    "yolov3-raw": anchor_heads.YOLOV3_RAW,
    "yolov5-raw": anchor_heads.YOLOV5_RAW,
    "detr": pairs.DETR,
    "rt-detr": pairs.RT_DETR,
    "rf-detr": pairs.RF_DETR,
    "ssd": pairs.SSD,
    "boxes-scores": pairs.BOXES_SCORES,
    "yolox": yolo.YOLOX,
    "yolox-decoded": yolo.YOLOX_DECODED,
    "yolov5": yolo.YOLOV5,
    "yolov8": yolo.YOLOV8,
    "rt-detr-rows": yolo.RT_DETR_ROWS,
    "none": Family(
        "models that are only timed or validated",
        lambda probe: None,
        lambda *_: Detections.empty(),
        {},
    ),
}


def family_of(spec: ModelSpec, allow_code: bool = False) -> Family:
    if spec.decoder == "script" and spec.script:
        return script_family(Path(spec.script), allow_code)
    if spec.decoder not in FAMILIES:
        fix = f"Choose from {', '.join(FAMILIES)}, or give a script."
        raise EdgeviewerError(spec.decoder, "is not a decoder", fix)
    return FAMILIES[spec.decoder]
