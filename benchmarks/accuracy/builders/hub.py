"""The trained models among the tuning and set-aside parts, from the Hugging Face hub."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import onnx
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime.tools.onnx_model_utils import make_dim_param_fixed

from benchmarks.accuracy.architecture import Architecture
from benchmarks.accuracy.builders.recipe import ModelRecipe
from benchmarks.accuracy.builders.torch_exports import recipes_for
from benchmarks.accuracy.torch_models.library import FirstOutput

_MINILM = "Xenova/all-MiniLM-L6-v2"
_FILES = {
    "hub_minilm.float.onnx": (_MINILM, "onnx/model.onnx"),
    "hub_minilm.dynq.onnx": (_MINILM, "onnx/model_quantized.onnx"),
    "hub_piper.float.onnx": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}


def recipes() -> Iterator[ModelRecipe]:
    for name, (repository, file) in _FILES.items():
        yield ModelRecipe(name, partial(_download, repository, file))
    yield ModelRecipe("hub_minilm.static.onnx", _static_minilm)
    yield from recipes_for(Architecture("hub_resnet50", _resnet50, [(1, 3, 224, 224)], "default"))
    yield from recipes_for(Architecture("hub_whisper_encoder", _whisper_encoder, [(1, 80, 3000)], "legacy17"))


def _download(repository: str, file: str, path: Path) -> None:
    shutil.copyfile(hf_hub_download(repository, file), path)


def _static_minilm(path: Path) -> None:
    model = onnx.load(hf_hub_download(_MINILM, "onnx/model.onnx"))
    make_dim_param_fixed(model.graph, "batch_size", 1)
    make_dim_param_fixed(model.graph, "sequence_length", 16)
    onnx.save(model, path)


def _resnet50() -> Any:
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    return FirstOutput(model, "pixel_values")


def _whisper_encoder() -> Any:
    return FirstOutput(
        transformers.AutoModel.from_pretrained("openai/whisper-tiny").encoder, "input_features"
    )
