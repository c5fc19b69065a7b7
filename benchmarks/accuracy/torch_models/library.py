"""The transformers library's own code, configured with one narrow layer and random weights."""

import torch
import transformers
from torch import nn

from benchmarks.accuracy.architecture import Architecture, Ids


class FirstOutput(nn.Module):
    """Calls a transformers model with named inputs, as exporting tools do."""

    def __init__(self, model, *names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, first, second=None):
        return self.model(**dict(zip(self.names, (first, second), strict=False)))[0]


def configured(kind, names, attention=None, **settings):
    def make():
        config = transformers.AutoConfig.for_model(kind, use_cache=False, **settings)
        model = transformers.AutoModel.from_config(config, dtype=torch.float32, attn_implementation=attention)
        return FirstOutput(model, *names.split())

    return make


SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
MASKED = "input_ids attention_mask"
TEXT = [Ids((1, 12)), Ids((1, 12), 2)]
IMAGE = [(1, 3, 32, 32)]

bert = configured("bert", MASKED, vocab_size=50, **SMALL)
gpt2 = configured("gpt2", "input_ids", vocab_size=50, n_embd=16, n_layer=1, n_head=2, n_positions=16)
llama = configured("llama", "input_ids", vocab_size=50, num_key_value_heads=1, **SMALL)
t5 = configured(
    "t5",
    "input_ids decoder_input_ids",
    "eager",
    vocab_size=50,
    d_model=16,
    d_kv=8,
    d_ff=32,
    num_layers=1,
    num_heads=2,
)
vit = configured("vit", "pixel_values", image_size=32, patch_size=8, **SMALL)
swin = configured(
    "swin", "pixel_values", "eager", image_size=32, embed_dim=8, depths=[2], num_heads=[2], window_size=4
)
segformer = configured(
    "segformer",
    "pixel_values",
    num_encoder_blocks=1,
    depths=[1],
    sr_ratios=[2],
    hidden_sizes=[16],
    num_attention_heads=[2],
)
wav2vec2 = configured(
    "wav2vec2",
    "input_values",
    conv_dim=[8, 8],
    conv_stride=[5, 2],
    conv_kernel=[10, 3],
    num_conv_pos_embeddings=8,
    num_conv_pos_embedding_groups=2,
    **SMALL,
)

ARCHITECTURES = [
    Architecture("bert", bert, TEXT, "default legacy14-dynamic-dynq", (1,)),
    Architecture("gpt2", gpt2, TEXT[:1], "default"),
    Architecture("llama", llama, TEXT[:1], "default dynamo18-dynamic-half", (1,)),
    Architecture("t5", t5, [Ids((1, 12)), Ids((1, 4))], "default"),
    Architecture("vit", vit, IMAGE, "default legacy14"),
    Architecture("swin", swin, IMAGE, "default"),
    Architecture("segformer", segformer, IMAGE, "legacy14"),
    Architecture("wav2vec2", wav2vec2, [(1, 200)], "default legacy17"),
]
