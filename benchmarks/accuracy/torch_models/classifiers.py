"""Convolutional classifiers and embedders, for images, video and points."""

import torch
from torch import nn
from torch.nn import functional as F

from benchmarks.accuracy.architecture import Architecture
from benchmarks.accuracy.torch_models.blocks import (
    Apply,
    Branches,
    Gate,
    Residual,
    conv,
    head,
    squeeze_excite,
)


def lenet():
    return nn.Sequential(
        *(nn.Conv2d(1, 6, 5), nn.Tanh(), nn.AvgPool2d(2), nn.Conv2d(6, 16, 5), nn.Tanh(), nn.AvgPool2d(2)),
        *(Apply(lambda x: x.view(x.size(0), -1)), nn.Linear(256, 32), nn.Tanh(), nn.Linear(32, 10)),
        nn.LogSoftmax(1),
    )


def alexnet():
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 11, 4, 2), nn.ReLU(), nn.LocalResponseNorm(5), nn.MaxPool2d(3, 2)),
        *(nn.Conv2d(8, 16, 5, padding=2, groups=2), nn.ReLU(), nn.MaxPool2d(3, 2)),
        *(nn.Flatten(), nn.Dropout(), nn.Linear(144, 10)),
    )


def vgg():
    return nn.Sequential(
        *(conv(3, 8), conv(8, 8), nn.MaxPool2d(2), conv(8, 16), nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(2)),
        *(nn.Flatten(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10), nn.Softmax(1)),
    )


def resnet(groups=1):
    block = Residual(conv(16, 8, 1), conv(8, 8, groups=groups), conv(8, 16, 1, act=nn.Identity))
    return nn.Sequential(conv(3, 16, 7, 2), nn.MaxPool2d(3, 2, 1), block, nn.ReLU(), head(16))


def densenet():
    def layer(channels):
        grow = nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU(), nn.Conv2d(channels, 4, 3, padding=1))
        return Branches([nn.Identity(), grow])

    return nn.Sequential(conv(3, 8, 3, 2), layer(8), layer(12), conv(16, 8, 1), nn.AvgPool2d(2), head(8))


def squeezenet():
    fire = nn.Sequential(conv(8, 4, 1), Branches([conv(4, 8, 1), conv(4, 8)]))
    stem = nn.Conv2d(3, 8, 3, 2), nn.ReLU(), nn.MaxPool2d(3, 2, ceil_mode=True)
    return nn.Sequential(*stem, fire, nn.MaxPool2d(2, 2, ceil_mode=True), conv(16, 10, 1), head(10)[:2])


def inception():
    wide = nn.Sequential(nn.Conv2d(8, 4, (1, 7), padding=(0, 3)), nn.Conv2d(4, 4, (7, 1), padding=(3, 0)))
    pooled = nn.Sequential(nn.AvgPool2d(3, 1, 1), conv(8, 4, 1))
    return nn.Sequential(conv(3, 8, 3, 2), Branches([conv(8, 4, 1), conv(8, 4, 5), wide, pooled]), head(16))


def inverted_residual(act, kernel, *attention):
    depthwise = conv(32, 32, kernel, act=act, groups=32)
    block = Residual(conv(8, 32, 1, act=act), depthwise, *attention, conv(32, 8, 1, act=nn.Identity))
    return nn.Sequential(conv(3, 8, 3, 2, act), block, conv(8, 16, 1, act=act), head(16))


class ShuffleUnit(nn.Module):
    def __init__(self):
        super().__init__()
        self.branch = nn.Sequential(conv(8, 8, 1), conv(8, 8, groups=8, act=nn.Identity), conv(8, 8, 1))

    def forward(self, x):
        kept, changed = x.chunk(2, dim=1)
        x = torch.cat((kept, self.branch(changed)), 1)
        batch, channels, height, width = x.shape
        x = x.view(batch, 2, channels // 2, height, width).transpose(1, 2).contiguous()
        return x.view(batch, channels, height, width)


def shufflenet():
    return nn.Sequential(conv(3, 16, 3, 2), ShuffleUnit(), Apply(lambda x: x.mean([2, 3])), nn.Linear(16, 10))


def ghostnet():
    ghost = nn.Sequential(conv(8, 8, 1), Branches([nn.Identity(), conv(8, 8, groups=8)]))
    return nn.Sequential(conv(3, 8, 3, 2), ghost, Apply(lambda x: x[:, :12]), head(12))


def convnext():
    block = Residual(
        *(nn.Conv2d(16, 16, 7, padding=3, groups=16), Apply(lambda x: x.permute(0, 2, 3, 1))),
        *(nn.LayerNorm(16), nn.Linear(16, 64), nn.GELU(), nn.Linear(64, 16)),
        Apply(lambda x: x.permute(0, 3, 1, 2)),
    )
    return nn.Sequential(nn.Conv2d(3, 16, 4, 4), block, head(16))


def cbam():
    statistics = Apply(lambda x: torch.cat([x.mean(1, keepdim=True), x.max(1, keepdim=True)[0]], 1))
    spatial = Gate(statistics, nn.Conv2d(2, 1, 7, padding=3), nn.Sigmoid())
    channel = Gate(nn.AdaptiveMaxPool2d(1), nn.Conv2d(16, 16, 1), nn.Sigmoid())
    return nn.Sequential(conv(3, 16, 3, 2), channel, spatial, head(16))


def mobilefacenet():
    return nn.Sequential(
        *(conv(3, 8, 3, 2, lambda: nn.PReLU(8)), conv(8, 16, 3, 2, lambda: nn.PReLU(16))),
        *(nn.Conv2d(16, 16, 8, groups=16), nn.Flatten(), nn.Linear(16, 16), nn.BatchNorm1d(16)),
        Apply(F.normalize),
    )


def gem_retrieval():
    pool = Apply(lambda x: F.avg_pool2d(x.clamp(min=1e-6).pow(3), x.shape[-2:]).pow(1 / 3))
    return nn.Sequential(conv(3, 8, 3, 2, nn.ELU), conv(8, 16, 3, 2), pool, nn.Flatten(), nn.Linear(16, 8))


def mlp_mixer():
    swap = Apply(lambda x: x.transpose(1, 2))
    tokens = Residual(nn.LayerNorm(24), swap, nn.Linear(16, 16), nn.GELU(), swap)
    channels = Residual(nn.LayerNorm(24), nn.Linear(24, 48), nn.GELU("tanh"), nn.Linear(48, 24))
    patches = nn.Conv2d(3, 24, 8, 8), nn.Flatten(2), swap
    return nn.Sequential(*patches, tokens, channels, Apply(lambda x: x.mean(1)), nn.Linear(24, 10))


def c3d():
    return nn.Sequential(
        *(nn.Conv3d(3, 8, 3, padding=1), nn.BatchNorm3d(8), nn.ReLU(), nn.MaxPool3d((1, 2, 2))),
        *(nn.Conv3d(8, 8, (3, 1, 1)), nn.ReLU(), nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(8, 5)),
    )


def temporal_shift(x):
    shifted = torch.zeros_like(x)
    shifted[:-1, :2] = x[1:, :2]
    shifted[1:, 2:4] = x[:-1, 2:4]
    shifted[:, 4:] = x[:, 4:]
    return shifted


def tsm():
    return nn.Sequential(conv(3, 8, 3, 2), Residual(Apply(temporal_shift), conv(8, 8)), head(8))


class PointNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.align = nn.Sequential(nn.Conv1d(3, 9, 1), nn.ReLU(), nn.AdaptiveMaxPool1d(1))
        self.features = nn.Sequential(nn.Conv1d(3, 16, 1), nn.BatchNorm1d(16), nn.ReLU())
        self.classify = nn.Linear(16, 10)

    def forward(self, points):
        transform = self.align(points).view(-1, 3, 3) + torch.eye(3)
        return self.classify(self.features(torch.bmm(transform, points)).max(2)[0])


class SpatialTransformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.locate = nn.Sequential(conv(3, 8, 3, 2), head(8, 6))
        self.classify = nn.Sequential(conv(3, 8, 3, 2), head(8))

    def forward(self, x):
        grid = F.affine_grid(self.locate(x).view(-1, 2, 3), x.size(), align_corners=False)
        return self.classify(F.grid_sample(x, grid, align_corners=False))


def tabular():
    return nn.Sequential(nn.Linear(20, 32), nn.SELU(), nn.Linear(32, 16), nn.Softplus(), nn.Linear(16, 1))


IMAGE = [(1, 3, 32, 32)]
ARCHITECTURES = [
    Architecture("lenet", lenet, [(1, 1, 28, 28)], "default legacy11-batch"),
    Architecture("alexnet", alexnet, [(1, 3, 64, 64)], "legacy13"),
    Architecture("vgg", vgg, IMAGE, "default legacy13-qop"),
    Architecture("resnet", resnet, IMAGE, "default legacy13-qdq"),
    Architecture("resnext", lambda: resnet(groups=4), IMAGE, "legacy11 dynamo18-half"),
    Architecture("densenet", densenet, IMAGE, "default legacy12"),
    Architecture("squeezenet", squeezenet, IMAGE, "default legacy11"),
    Architecture("inception", inception, IMAGE, "legacy13-fp16 legacy17-qdqu8"),
    Architecture("mobilenet_v2", lambda: inverted_residual(nn.ReLU6, 3), IMAGE, "default legacy13-qdqu8"),
    Architecture(
        "mobilenet_v3",
        lambda: inverted_residual(nn.Hardswish, 5, squeeze_excite(32, gate=nn.Hardsigmoid)),
        IMAGE,
        "default legacy12",
    ),
    Architecture(
        "efficientnet",
        lambda: inverted_residual(nn.SiLU, 5, squeeze_excite(32, nn.SiLU)),
        IMAGE,
        "default-batch legacy17-qdq",
    ),
    Architecture("shufflenet", shufflenet, IMAGE, "default legacy11"),
    Architecture("ghostnet", ghostnet, IMAGE, "legacy13 legacy13-dynq"),
    Architecture("convnext", convnext, IMAGE, "default legacy13"),
    Architecture("cbam", cbam, IMAGE, "default legacy11"),
    Architecture("mobilefacenet", mobilefacenet, IMAGE, "default legacy11"),
    Architecture("gem_retrieval", gem_retrieval, IMAGE, "default"),
    Architecture("mlp_mixer", mlp_mixer, IMAGE, "default legacy17-fp16"),
    Architecture("c3d", c3d, [(1, 3, 4, 16, 16)], "default legacy13"),
    Architecture("tsm", tsm, [(4, 3, 16, 16)], "default"),
    Architecture("pointnet", PointNet, [(1, 3, 64)], "default legacy12"),
    Architecture("spatial_transformer", SpatialTransformer, IMAGE, "default"),
    Architecture("tabular", tabular, [(1, 20)], "default-batch legacy15"),
]
