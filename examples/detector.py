"""Exports a small detector, and asks opcheck where it runs."""

import logging
import warnings
from pathlib import Path

import torch
from torch import nn

import opcheck


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = nn.Sequential(
            nn.Conv2d(3, 16, 3, 2, 1), nn.SiLU(), nn.Conv2d(16, 32, 3, 2, 1), nn.SiLU()
        )
        self.head = nn.Conv2d(32, 6, 1)
        self.register_buffer("grid", torch.cartesian_prod(torch.arange(16.0), torch.arange(16.0)))

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        y = self.head(self.backbone(image)).flatten(2).transpose(1, 2).sigmoid()
        y[..., 0:2] = (y[..., 0:2] * 2 - 0.5 + self.grid) * 4
        y[..., 2:4] = (y[..., 2:4] * 2) ** 2
        return y


def main() -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    warnings.simplefilter("ignore", FutureWarning)
    Path("build").mkdir(exist_ok=True)
    torch.onnx.export(Detector().eval(), (torch.rand(1, 3, 64, 64),), "build/detector.onnx", verbose=False)

    print(opcheck.check("build/detector.onnx"), end="\n\n")
    print(opcheck.check("build/detector.onnx", targets=["ncs2"]))


if __name__ == "__main__":
    main()
