"""Networks with an answer per pixel: segmentation, restoration, generation and flow."""

import torch
from torch import nn
from torch.nn import functional as F

from benchmarks.accuracy.architecture import Architecture
from benchmarks.accuracy.torch_models.blocks import Apply, Branches, Residual, conv
from benchmarks.accuracy.torch_models.detectors import cell_grid


def bilinear(scale, align_corners=False):
    return nn.Upsample(scale_factor=scale, mode="bilinear", align_corners=align_corners)


def unet():
    inner = nn.Sequential(nn.MaxPool2d(2), conv(8, 16), nn.ConvTranspose2d(16, 8, 2, 2))
    return nn.Sequential(conv(3, 8), Branches([nn.Identity(), inner]), conv(16, 8), nn.Conv2d(8, 2, 1))


def vnet():
    inner = Residual(nn.Conv3d(4, 8, 2, 2), nn.InstanceNorm3d(8), nn.PReLU(), nn.ConvTranspose3d(8, 4, 2, 2))
    return nn.Sequential(nn.Conv3d(1, 4, 3, padding=1), inner, nn.Softmax(1))


def deeplab():
    pooled = nn.Sequential(nn.AdaptiveAvgPool2d(1), conv(8, 4, 1), nn.Upsample(size=16, mode="bilinear"))
    aspp = Branches([conv(8, 4, 1), conv(8, 4, dilation=2), conv(8, 4, dilation=6), pooled])
    return nn.Sequential(
        conv(3, 8, 3, 2), aspp, nn.Conv2d(16, 5, 1), bilinear(2), Apply(lambda x: x.argmax(1))
    )


def pspnet():
    def level(bins):
        return nn.Sequential(nn.AdaptiveAvgPool2d(bins), conv(8, 4, 1), bilinear(12 // bins, True))

    pyramid = Branches([nn.Identity(), level(2), level(3), level(6)])
    return nn.Sequential(conv(3, 8, 3, 2), pyramid, nn.Conv2d(20, 5, 1), bilinear(2, True))


class SegNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode, self.decode = conv(3, 8), conv(8, 4)

    def forward(self, x):
        x, where = F.max_pool2d(self.encode(x), 2, return_indices=True)
        return self.decode(F.max_unpool2d(x, where, 2))


class CrissCross(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.project = conv(3, 8, 3, 4), nn.Conv2d(8, 24, 1)

    def forward(self, x):
        x = self.stem(x)
        query, key, value = self.project(x).chunk(3, 1)
        weights = torch.einsum("bchw,bchv->bhwv", query, key).softmax(-1)
        return x + torch.einsum("bhwv,bchv->bchw", weights, value)


def espcn():
    return nn.Sequential(
        nn.Conv2d(3, 8, 5, padding=2), nn.Tanh(), nn.Conv2d(8, 12, 3, padding=1), nn.PixelShuffle(2)
    )


def esrgan():
    dense = nn.Conv2d(12, 12, 3, padding=1), nn.LeakyReLU(0.2), Apply(lambda x: x * 0.2)
    up = nn.Upsample(scale_factor=4, mode="bicubic"), nn.Conv2d(12, 3, 3, padding=1)
    return nn.Sequential(nn.PixelUnshuffle(2), Residual(*dense), *up, Apply(lambda x: x.clamp(0, 1)))


def style_transfer():
    def layer(inputs, outputs, stride):
        padded = nn.ReflectionPad2d(1), nn.Conv2d(inputs, outputs, 3, stride)
        return nn.Sequential(*padded, nn.InstanceNorm2d(outputs, affine=True), nn.ReLU())

    return nn.Sequential(
        layer(3, 8, 2), Residual(layer(8, 8, 1)), nn.Upsample(scale_factor=2), layer(8, 3, 1)
    )


def dcgan():
    return nn.Sequential(
        *(nn.ConvTranspose2d(16, 16, 4), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.ConvTranspose2d(16, 3, 3, 2, 1, output_padding=1), nn.Tanh()),
    )


class Vae(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode = nn.Sequential(nn.Flatten(), nn.Linear(64, 16))
        self.decode = nn.Sequential(nn.Linear(8, 64), nn.Sigmoid())

    def forward(self, x):
        mean, log_variance = self.encode(x).chunk(2, 1)
        return self.decode(mean + torch.randn_like(mean) * torch.exp(0.5 * log_variance))


class Diffusion(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.time = nn.Conv2d(4, 16, 3, padding=1), nn.Linear(16, 16)
        self.block = Residual(nn.GroupNorm(4, 16), nn.SiLU(), nn.Conv2d(16, 16, 3, padding=1))

    def forward(self, latent, step):
        angles = step[:, None].float() * torch.exp(-torch.arange(8) / 2)
        time = self.time(torch.cat([angles.sin(), angles.cos()], -1))
        return self.block(self.stem(latent) + time[:, :, None, None])


class FlowWarp(nn.Module):
    def __init__(self):
        super().__init__()
        self.flow = nn.Sequential(conv(6, 8, act=nn.LeakyReLU), nn.Conv2d(8, 2, 3, padding=1))

    def forward(self, first, second):
        flow = self.flow(torch.cat([first, second], 1)).permute(0, 2, 3, 1)
        grid = (cell_grid(16, 16) + flow) / 7.5 - 1
        return F.grid_sample(second, grid, padding_mode="border", align_corners=True)


def monodepth():
    decode = nn.Conv2d(8, 8, 3, padding=1, padding_mode="replicate"), nn.ELU(), bilinear(2, True)
    depth = nn.Conv2d(8, 1, 1), nn.Sigmoid(), Apply(lambda disparity: 1 / (0.01 + 10 * disparity))
    return nn.Sequential(conv(3, 8, 3, 2), *decode, *depth)


IMAGE = [(1, 3, 32, 32)]
ARCHITECTURES = [
    Architecture("unet", unet, IMAGE, "default-dynamic legacy13-qdq", (2, 3)),
    Architecture("vnet", vnet, [(1, 1, 8, 8, 8)], "default"),
    Architecture("deeplab", deeplab, IMAGE, "default legacy11"),
    Architecture("pspnet", pspnet, [(1, 3, 24, 24)], "legacy11 legacy17-fp16"),
    Architecture("segnet", SegNet, IMAGE, "default"),
    Architecture("criss_cross", CrissCross, IMAGE, "default legacy12"),
    Architecture("espcn", espcn, IMAGE, "default legacy11"),
    Architecture("esrgan", esrgan, IMAGE, "default legacy13"),
    Architecture("style_transfer", style_transfer, IMAGE, "default legacy11"),
    Architecture("dcgan", dcgan, [(1, 16, 1, 1)], "default legacy13-half"),
    Architecture("vae", Vae, [(1, 1, 8, 8)], "legacy13"),
    Architecture("diffusion_unet", Diffusion, [(1, 4, 8, 8), (1,)], "default legacy14"),
    Architecture("flow_warp", FlowWarp, [(1, 3, 16, 16)] * 2, "legacy16"),
    Architecture("monodepth", monodepth, IMAGE, "default legacy13"),
]
