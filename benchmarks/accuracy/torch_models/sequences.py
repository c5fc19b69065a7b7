"""Recurrent, audio and attention networks written directly in torch."""

import torch
from torch import nn
from torch.nn import functional as F

from benchmarks.accuracy.architecture import Architecture, Ids
from benchmarks.accuracy.torch_models.blocks import Apply, Branches, Residual, conv, head

OUTPUTS = Apply(lambda result: result[0])
LAST_STEP = Apply(lambda x: x[:, -1])
SWAP = Apply(lambda x: x.transpose(1, 2))


def lstm_text():
    lstm = nn.LSTM(16, 16, 2, batch_first=True)
    return nn.Sequential(nn.Embedding(50, 16), lstm, OUTPUTS, LAST_STEP, nn.Linear(16, 2))


def gru_forecast():
    return nn.Sequential(nn.GRU(4, 16, batch_first=True), OUTPUTS, LAST_STEP, nn.Linear(16, 1))


def elman():
    return nn.Sequential(nn.RNN(4, 16, batch_first=True), OUTPUTS, nn.Linear(16, 3))


def crnn():
    columns = conv(1, 8), nn.MaxPool2d((8, 2)), Apply(lambda x: x.squeeze(2).permute(2, 0, 1))
    return nn.Sequential(
        *columns, nn.LSTM(8, 8, bidirectional=True), OUTPUTS, nn.Linear(16, 11), nn.LogSoftmax(2)
    )


class StreamingDenoiser(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.gains = nn.GRUCell(20, 16), nn.Linear(16, 20)

    def forward(self, frame, state):
        state = self.cell(torch.log1p(frame.abs()), state)
        return frame * self.gains(state).sigmoid(), state


def text_cnn():
    widths = [nn.Sequential(nn.Conv1d(16, 4, k), nn.ReLU(), nn.MaxPool1d(13 - k)) for k in (2, 3, 4)]
    return nn.Sequential(nn.Embedding(50, 16), SWAP, Branches(widths), nn.Flatten(), nn.Linear(12, 2))


def wavenet():
    def layer(dilation):
        gate = Apply(lambda x: x[:, :8].tanh() * x[:, 8:].sigmoid())
        return Residual(nn.ConstantPad1d((dilation, 0), 0), nn.Conv1d(8, 16, 2, dilation=dilation), gate)

    return nn.Sequential(nn.Conv1d(1, 8, 1), layer(1), layer(4), nn.Conv1d(8, 16, 1))


def hifigan():
    refine = Residual(nn.LeakyReLU(0.1), nn.Conv1d(8, 8, 3, padding=3, dilation=3))
    up = nn.LeakyReLU(0.1), nn.ConvTranspose1d(16, 8, 16, 8, 4)
    return nn.Sequential(
        nn.Conv1d(20, 16, 7, padding=3), *up, refine, nn.Conv1d(8, 1, 7, padding=3), nn.Tanh()
    )


def ds_cnn():
    stem = nn.Conv2d(1, 16, (10, 4), 2, (5, 1)), nn.ReLU()
    return nn.Sequential(*stem, conv(16, 16, groups=16), conv(16, 16, 1), head(16, 12), nn.Softmax(1))


def xvector():
    frames = nn.Conv1d(20, 16, 5), nn.ReLU(), nn.BatchNorm1d(16), nn.Conv1d(16, 16, 3, dilation=2), nn.ReLU()
    return nn.Sequential(*frames, Apply(lambda x: torch.cat([x.mean(2), x.std(2)], 1)), nn.Linear(32, 8))


class SpectrogramTagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("window", torch.hann_window(64))
        self.classify = nn.Sequential(conv(1, 8, 3, 2), head(8))

    def forward(self, samples):
        spectrum = torch.stft(samples, 64, 32, window=self.window, return_complex=True)
        return self.classify(torch.log(spectrum.abs() ** 2 + 1e-6).unsqueeze(1))


class Conformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.feed = Residual(nn.LayerNorm(16), nn.Linear(16, 32), nn.SiLU(), nn.Linear(32, 16))
        self.attend = nn.MultiheadAttention(16, 2, batch_first=True)
        depthwise = nn.Conv1d(16, 16, 7, padding=3, groups=16), nn.BatchNorm1d(16), nn.SiLU()
        self.convolve = Residual(SWAP, nn.Conv1d(16, 32, 1), nn.GLU(1), *depthwise, SWAP)

    def forward(self, x):
        x = self.feed(x)
        return self.convolve(x + self.attend(x, x, x, need_weights=False)[0])


class NanoGpt(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(50, 16), nn.Embedding(16, 16)
        self.norm, self.project, self.logits = nn.RMSNorm(16), nn.Linear(16, 48), nn.Linear(16, 50)

    def forward(self, ids):
        batch, length = ids.shape
        x = self.tokens(ids) + self.positions(torch.arange(length))
        heads = [
            part.view(batch, length, 2, 8).transpose(1, 2) for part in self.project(self.norm(x)).split(16, 2)
        ]
        attended = F.scaled_dot_product_attention(*heads, is_causal=True)
        return self.logits(x + attended.transpose(1, 2).reshape(batch, length, 16))


def linear_attention():
    def attend(x):
        query, key, value = x.chunk(3, -1)
        query, key = F.elu(query) + 1, F.elu(key) + 1
        memory = (key.unsqueeze(-1) * value.unsqueeze(-2)).cumsum(1)
        return (query.unsqueeze(-1) * memory).sum(-2) / (query * key.cumsum(1)).sum(-1, keepdim=True)

    return nn.Sequential(nn.Linear(16, 24), Apply(attend), nn.Linear(8, 16))


class DeepFm(nn.Module):
    def __init__(self):
        super().__init__()
        self.factors = nn.Embedding(50, 8)
        self.deep = nn.Sequential(nn.Flatten(), nn.Linear(48, 16), nn.ReLU(), nn.Linear(16, 1))

    def forward(self, fields):
        x = self.factors(fields)
        pairs = 0.5 * (x.sum(1) ** 2 - (x**2).sum(1)).sum(1, keepdim=True)
        return torch.sigmoid(pairs + self.deep(x))


class GraphConvolution(nn.Module):
    def __init__(self):
        super().__init__()
        self.message, self.classify = nn.Linear(8, 8), nn.Linear(8, 3)

    def forward(self, nodes, edges):
        messages = self.message(nodes)[edges[0]]
        summed = torch.zeros_like(nodes).scatter_add(0, edges[1].unsqueeze(1).expand_as(messages), messages)
        return self.classify(summed.relu())


TEXT = [Ids((1, 12))]
ARCHITECTURES = [
    Architecture("lstm_text", lstm_text, TEXT, "default legacy14-dynq"),
    Architecture("gru_forecast", gru_forecast, [(1, 6, 4)], "default legacy13"),
    Architecture("elman", elman, [(1, 4, 4)], "legacy13"),
    Architecture("crnn", crnn, [(1, 1, 8, 16)], "legacy11 legacy17-dynamic", (3,)),
    Architecture("streaming_denoiser", StreamingDenoiser, [(1, 20), (1, 16)], "default legacy13"),
    Architecture("text_cnn", text_cnn, TEXT, "default legacy11"),
    Architecture("wavenet", wavenet, [(1, 1, 64)], "default legacy13"),
    Architecture("hifigan", hifigan, [(1, 20, 8)], "default legacy15-dynamic", (2,)),
    Architecture("ds_cnn", ds_cnn, [(1, 1, 49, 10)], "legacy11 default-qdq"),
    Architecture("xvector", xvector, [(1, 20, 32)], "default legacy13"),
    Architecture("spectrogram_tagger", SpectrogramTagger, [(1, 512)], "default"),
    Architecture("conformer", Conformer, [(1, 12, 16)], "default legacy17-qdq"),
    Architecture("nanogpt", NanoGpt, TEXT, "default dynamo23"),
    Architecture("linear_attention", linear_attention, [(1, 12, 16)], "default"),
    Architecture("deepfm", DeepFm, [Ids((1, 6))], "default legacy13-batch"),
    Architecture("graph_convolution", GraphConvolution, [(10, 8), Ids((2, 20), 10)], "legacy16"),
]
