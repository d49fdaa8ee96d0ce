"""Run by a Python that has torch, onnx and OpenCV: the demo detector as TorchScript and as .pt2."""

import sys
from pathlib import Path

import onnx
import torch

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "packaging/demo"))
from train import Detector, Exported  # noqa: E402

graph = onnx.load(ROOT / "resources/demo/conveyor.onnx").graph
weights = {one.name: torch.tensor(onnx.numpy_helper.to_array(one)) for one in graph.initializer}
model, image, in_order = Exported(Detector(), 384, 256).eval(), torch.zeros(1, 3, 256, 384), []
for block in model.modules():
    if isinstance(block, torch.nn.Sequential) and isinstance(block[1], torch.nn.BatchNorm2d):
        block[1] = torch.nn.Identity()  # the ONNX file has it folded into the convolution
layers = [one for one in model.modules() if isinstance(one, torch.nn.Conv2d)]
hooks = [one.register_forward_pre_hook(lambda layer, _: in_order.append(layer)) for one in layers]
model(image)
for hook in hooks:
    hook.remove()
for layer, node in zip(in_order, (one for one in graph.node if one.op_type == "Conv"), strict=True):
    layer.weight, layer.bias = (torch.nn.Parameter(weights[name], False) for name in node.input[1:])
torch.jit.trace(model, image).save(Path(sys.argv[1], "demo.pt"))
torch.export.save(torch.export.export(model, (image,)), Path(sys.argv[1], "demo.pt2"))
