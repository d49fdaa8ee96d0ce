"""Run by a Python that has torch, torchvision, timm and transformers.

python export_from_libraries.py NAME MODEL.onnx IMAGE...   prints the library's own answers
"""

import json
import sys

import torch
from PIL import Image

name, path, *files = sys.argv[1:]
images = [Image.open(file).convert("RGB") for file in files]
FREE_SIZE = {"image": {2: "height", 3: "width"}}


def export(model, example, outputs, **options):
    torch.onnx.export(
        model,
        (example,),
        path,
        input_names=["image"],
        output_names=outputs,
        opset_version=17,
        dynamo=False,
        **options,
    )


def detr():
    from transformers import AutoImageProcessor, DetrForObjectDetection

    processor = AutoImageProcessor.from_pretrained("facebook/detr-resnet-50")
    model = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()
    export(model, torch.rand(1, 3, 800, 1066), ["logits", "pred_boxes"], dynamic_axes=FREE_SIZE)
    outputs = (model(**processor(image, return_tensors="pt")) for image in images)
    return [
        processor.post_process_object_detection(one, 0, [image.size[::-1]])[0]
        for one, image in zip(outputs, images, strict=True)
    ]


def resnet():
    import timm

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    export(model, torch.rand(1, 3, 224, 224), ["output"])
    tops = (model(transform(image)[None])[0].softmax(0).topk(5) for image in images)
    return [{"scores": top.values, "labels": top.indices} for top in tops]


def ssdlite():
    """Untrained, since torchvision's weights are not on a model hub; its decoding is the same."""
    from torchvision.models.detection import ssdlite320_mobilenet_v3_large
    from torchvision.transforms.functional import to_tensor

    torch.manual_seed(0)
    model = ssdlite320_mobilenet_v3_large(
        weights_backbone=None, detections_per_img=20, topk_candidates=20
    )
    tensors = [to_tensor(image) for image in images]
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
    batch = model.eval().transform(tensors)[0].tensors
    model.train().head(
        list(model.backbone(batch).values())
    )  # gives the batch norms real statistics
    export(model.eval(), tensors[0][None], ["boxes", "scores", "labels"], dynamic_axes=FREE_SIZE)
    return [model([one])[0] for one in tensors]


with torch.no_grad():
    answers = {"detr": detr, "resnet": resnet, "ssdlite": ssdlite}[name]()
print(json.dumps([{key: value.tolist() for key, value in one.items()} for one in answers]))
