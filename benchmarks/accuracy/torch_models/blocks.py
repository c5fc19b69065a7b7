"""Pieces that several networks share."""

import torch
from torch import nn


def conv(inputs, outputs, kernel=3, stride=1, act=nn.ReLU, **options):
    padding = options.get("dilation", 1) * (kernel // 2)
    layers = [nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False, **options)]
    return nn.Sequential(*layers, nn.BatchNorm2d(outputs), act())


def head(channels, classes=10):
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes))


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class Gate(nn.Sequential):
    def forward(self, x):
        return x * super().forward(x)


class Branches(nn.ModuleList):
    def forward(self, x):
        return torch.cat([branch(x) for branch in self], 1)


class Apply(nn.Module):
    """A function as a layer."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def squeeze_excite(channels, act=nn.ReLU, gate=nn.Sigmoid):
    squeeze, excite = nn.Conv2d(channels, channels // 4, 1), nn.Conv2d(channels // 4, channels, 1)
    return Gate(nn.AdaptiveAvgPool2d(1), squeeze, act(), excite, gate())
