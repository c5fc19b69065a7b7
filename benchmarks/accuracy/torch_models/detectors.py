"""Detectors and keypoint networks, with the decoding that people export along with them."""

import torch
from torch import nn
from torch.nn import functional as F

from benchmarks.accuracy.architecture import Architecture
from benchmarks.accuracy.torch_models.blocks import Apply, Branches, Residual, conv


def backbone(act=nn.ReLU):
    return nn.Sequential(conv(3, 8, 3, 2, act), conv(8, 16, 3, 2, act))


def cell_grid(height, width):
    rows, columns = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    return torch.stack((columns, rows), 2).float()


class YoloV5(nn.Module):
    def __init__(self):
        super().__init__()
        pools = Branches([nn.Identity(), nn.MaxPool2d(5, 1, 2), nn.MaxPool2d(9, 1, 4)])
        self.body = nn.Sequential(
            backbone(nn.SiLU), pools, conv(48, 16, 1, act=nn.SiLU), nn.Conv2d(16, 21, 1)
        )
        self.register_buffer("anchors", torch.rand(1, 3, 1, 1, 2) * 16)

    def forward(self, x):
        x = self.body(x)
        batch, _, height, width = x.shape
        y = x.view(batch, 3, 7, height, width).permute(0, 1, 3, 4, 2).contiguous().sigmoid()
        y[..., 0:2] = (y[..., 0:2] * 2 - 0.5 + cell_grid(height, width)) * 4
        y[..., 2:4] = (y[..., 2:4] * 2) ** 2 * self.anchors
        return y.view(batch, -1, 7)


class YoloV8(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = backbone(nn.SiLU)
        self.bottleneck = Residual(conv(8, 8, act=nn.SiLU))
        self.predict = nn.Conv2d(24, 35, 1)
        self.expectation = nn.Conv2d(8, 1, 1, bias=False)
        self.register_buffer("centres", cell_grid(8, 8).view(1, 64, 2).transpose(1, 2).contiguous() + 0.5)

    def forward(self, x):
        parts = list(self.body(x).chunk(2, 1))
        x = self.predict(torch.cat([*parts, self.bottleneck(parts[-1])], 1))
        bins, classes = x.flatten(2).split((32, 3), 1)
        distances = self.expectation(bins.view(-1, 4, 8, 64).transpose(2, 1).softmax(1)).view(-1, 4, 64)
        before, after = distances.chunk(2, 1)
        return torch.cat((self.centres - before, self.centres + after, classes.sigmoid()), 1)


def yolov4():
    partial = Branches([conv(16, 8, 1, act=nn.Mish), Residual(conv(16, 16, act=nn.LeakyReLU))])
    return nn.Sequential(backbone(nn.Mish), partial, nn.Upsample(scale_factor=2), nn.Conv2d(24, 18, 1))


def yolox():
    focus = Apply(lambda x: torch.cat([x[..., i::2, j::2] for i in (0, 1) for j in (0, 1)], 1))
    heads = Branches([nn.Conv2d(16, 4, 1), nn.Sequential(nn.Conv2d(16, 4, 1), nn.Sigmoid())])
    body = conv(12, 16, 3, 2, nn.SiLU)
    return nn.Sequential(focus, body, heads, nn.Flatten(2), Apply(lambda x: x.permute(0, 2, 1)))


class Ssd(nn.Module):
    def __init__(self):
        super().__init__()
        self.stages = nn.ModuleList([backbone(), conv(16, 16, 3, 2)])
        self.heads = nn.ModuleList(nn.Conv2d(16, 14, 3, padding=1) for _ in self.stages)
        self.register_buffer("priors", torch.rand(160, 4))

    def forward(self, x):
        levels = []
        for stage, predict in zip(self.stages, self.heads, strict=True):
            x = stage(x)
            levels.append(predict(x).permute(0, 2, 3, 1).reshape(x.size(0), -1, 7))
        y = torch.cat(levels, 1)
        centres = self.priors[:, :2] + y[..., :2] * 0.1 * self.priors[:, 2:]
        sizes = self.priors[:, 2:] * torch.exp(y[..., 2:4] * 0.2)
        return torch.cat((centres, sizes), -1), F.softmax(y[..., 4:], -1)


class Pyramid(nn.Module):
    def __init__(self, predict):
        super().__init__()
        self.fine, self.coarse, self.lateral = backbone(), conv(16, 16, 3, 2), nn.Conv2d(16, 16, 1)
        self.predict = predict

    def forward(self, x):
        fine = self.fine(x)
        coarse = self.coarse(fine)
        fine = self.lateral(fine) + F.interpolate(coarse, size=fine.shape[-2:], mode="nearest")
        return self.predict(fine), self.predict(coarse)


def retinanet():
    return Pyramid(nn.Sequential(conv(16, 16), nn.Conv2d(16, 12, 3, padding=1), nn.Sigmoid()))


def fcos():
    tower = nn.Conv2d(16, 16, 3, padding=1), nn.GroupNorm(4, 16), nn.ReLU()
    return Pyramid(nn.Sequential(*tower, nn.Conv2d(16, 4, 1), Apply(torch.exp)))


class CenterNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.heat, self.size = backbone(), nn.Conv2d(16, 3, 1), nn.Conv2d(16, 2, 1)

    def forward(self, x):
        x = self.body(x)
        heat = self.heat(x).sigmoid()
        peaks = heat * (F.max_pool2d(heat, 3, 1, 1) == heat).float()
        scores, index = peaks.flatten(1).topk(5)
        cell = index % 64
        sizes = self.size(x).flatten(2).gather(2, cell.unsqueeze(1).expand(-1, 2, -1))
        return scores, index // 64, sizes


class Proposals(nn.Module):
    """A region proposal network that keeps a number of boxes known only at run time."""

    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(backbone(), nn.Conv2d(16, 5, 1))

    def forward(self, x):
        rows = self.body(x)[0].flatten(1).t()
        return rows[rows[:, 4].sigmoid() > 0.5][:, :4].clamp(0, 32)


class Detr(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.boxes = backbone(), nn.Linear(16, 4)
        self.decoder = nn.TransformerDecoderLayer(16, 2, 32)
        self.queries = nn.Parameter(torch.randn(5, 1, 16))

    def forward(self, x):
        memory = self.body(x).flatten(2).permute(2, 0, 1)
        return self.boxes(self.decoder(self.queries.repeat(1, x.size(0), 1), memory)).sigmoid()


def simple_pose():
    up = nn.ConvTranspose2d(16, 8, 4, 2, 1), nn.BatchNorm2d(8), nn.ReLU()
    return nn.Sequential(backbone(), *up, nn.Conv2d(8, 5, 1), nn.Flatten(2), Apply(lambda x: x.argmax(2)))


class BlazeBlock(nn.Module):
    def __init__(self):
        super().__init__()
        self.convs = nn.Sequential(nn.Conv2d(16, 16, 3, 2, groups=16), nn.Conv2d(16, 24, 1))

    def forward(self, x):
        shortcut = F.pad(F.max_pool2d(x, 2), (0, 0, 0, 0, 0, 8))
        return F.relu(self.convs(F.pad(x, (0, 2, 0, 2))) + shortcut)


class SiamRpn(nn.Module):
    """A tracker: the template's features are the weights of a convolution."""

    def __init__(self):
        super().__init__()
        self.body, self.predict = backbone(), nn.Conv2d(16, 2, 1)

    def forward(self, search, template):
        kernel = self.body(template).view(16, 1, 4, 4)
        return self.predict(F.conv2d(self.body(search), kernel, groups=16))


IMAGE = [(1, 3, 32, 32)]
ARCHITECTURES = [
    Architecture("yolov5", YoloV5, IMAGE, "default legacy12"),
    Architecture("yolov8", YoloV8, IMAGE, "default legacy17-half"),
    Architecture("yolov4", yolov4, IMAGE, "default legacy11"),
    Architecture("yolox", yolox, IMAGE, "legacy11 legacy13-qdq"),
    Architecture("ssd", Ssd, IMAGE, "default legacy11"),
    Architecture("retinanet", retinanet, IMAGE, "default legacy13-dynamic", (2, 3)),
    Architecture("fcos", fcos, IMAGE, "dynamo21 legacy11"),
    Architecture("centernet", CenterNet, IMAGE, "default legacy13"),
    Architecture("region_proposals", Proposals, IMAGE, "legacy16"),
    Architecture("detr", Detr, IMAGE, "default legacy14"),
    Architecture("simple_pose", simple_pose, IMAGE, "default legacy13"),
    Architecture("blazeface", lambda: nn.Sequential(backbone(), BlazeBlock()), IMAGE, "default legacy11"),
    Architecture("siamrpn", SiamRpn, [*IMAGE, (1, 3, 16, 16)], "legacy13"),
]
