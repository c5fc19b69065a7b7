"""A tiny YOLO-style detector, with the head written in the two ways that decide where it runs."""

import inspect
import warnings
from pathlib import Path

import torch
from torch import nn

ANCHORS = 3
CLASSES = 3
SIZE = 32
STRIDE = 4


class Head(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.predict = nn.Conv2d(channels, ANCHORS * (5 + CLASSES), 1)
        steps = torch.arange(SIZE // STRIDE, dtype=torch.float32)
        rows, columns = torch.meshgrid(steps, steps, indexing="ij")
        self.register_buffer("grid", torch.stack((columns, rows), -1)[None, None])
        anchors = torch.tensor([[10.0, 13.0], [16.0, 30.0], [33.0, 23.0]])
        self.register_buffer("anchors", anchors.view(1, ANCHORS, 1, 1, 2))

    def scores(self, features):
        batch, _, height, width = features.shape
        raw = self.predict(features).view(batch, ANCHORS, 5 + CLASSES, height, width)
        return raw.permute(0, 1, 3, 4, 2).contiguous().sigmoid()


class AssigningHead(Head):
    """Decodes boxes in place, which exports as ScatterND."""

    def forward(self, features):
        y = self.scores(features)
        y[..., 0:2] = (y[..., 0:2] * 2 - 0.5 + self.grid) * STRIDE
        y[..., 2:4] = (y[..., 2:4] * 2) ** 2 * self.anchors
        return y.view(y.shape[0], -1, 5 + CLASSES)


class ConcatenatingHead(Head):
    """The same numbers, put together with torch.cat."""

    def forward(self, features):
        y = self.scores(features)
        centres = (y[..., 0:2] * 2 - 0.5 + self.grid) * STRIDE
        sizes = (y[..., 2:4] * 2) ** 2 * self.anchors
        return torch.cat((centres, sizes, y[..., 4:]), -1).view(y.shape[0], -1, 5 + CLASSES)


class Detector(nn.Module):
    def __init__(self, head):
        super().__init__()
        self.backbone = nn.Sequential(
            nn.Conv2d(3, 8, 3, stride=2, padding=1),
            nn.SiLU(),
            nn.Conv2d(8, 8, 3, stride=2, padding=1),
            nn.SiLU(),
        )
        self.head = head(8)

    def forward(self, image):
        return self.head(self.backbone(image))


def assignment_lines():
    """The lines of this file that assign to a slice."""
    lines, first = inspect.getsourcelines(AssigningHead.forward)
    return [first + offset for offset, line in enumerate(lines) if line.lstrip().startswith("y[")]


def export_detector(path, head=AssigningHead, *, dynamo=True, **options):
    """Exports with real torch. The weights are the same whichever the head."""
    torch.manual_seed(0)
    model = Detector(head).eval()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        image = torch.zeros(1, 3, SIZE, SIZE)
        torch.onnx.export(
            model, (image,), path, input_names=["image"], dynamo=dynamo, verbose=False, **options
        )
    return Path(path)


def quantize(source, destination, *, per_channel=True):
    """Quantizes an exported detector to INT8 with ONNX Runtime's static quantizer, in QDQ form."""
    from onnxruntime.quantization import CalibrationDataReader, quantize_static

    class Images(CalibrationDataReader):
        def __init__(self):
            generator = torch.Generator().manual_seed(0)
            self.images = iter(torch.rand(4, 1, 3, SIZE, SIZE, generator=generator).numpy())

        def get_next(self):
            image = next(self.images, None)
            return None if image is None else {"image": image}

    quantize_static(source, destination, Images(), op_types_to_quantize=["Conv"], per_channel=per_channel)
    return Path(destination)
