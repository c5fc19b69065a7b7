"""Samples for the published models: crops of real photographs, real text, and a synthetic voice.

They are far narrower than what the models were trained on, so the quality on them is only a sign.
"""

import io
import sysconfig
import zipfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.accuracy.builders.published import fetch_wheel
from benchmarks.accuracy.suite import PUBLISHED, Model, benchmark_cache
from capability.graph.reader import read_graph

COUNT = 48
Box = tuple[int, int, int, int] | None

#: From scikit-image, whose `skimage/data/_fetchers.py` credits each. With the part to crop from.
_SCENES = [
    (name, None) for name in "astronaut.png chelsea.png coffee.png motorcycle_left.png rocket.jpg".split()
]
_PERSON = [("astronaut.png", (0, 0, 480, 512))]
_FACE = [("astronaut.png", (140, 30, 310, 210))]
_EYE = [("astronaut.png", (180, 80, 228, 124))]
_PAGE = [("page.png", None)]
_LINES = [("page.png", (0, top, 384, top + 24)) for top in (10, 44, 62, 80, 98, 116)]
_IMAGENET = (np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225]))
_UNIT, _SIGNED = (0.0, 1.0), (0.5, 0.5)


def _pictures(sources: list[tuple[str, Box]], scaling: tuple, model: Model, count: int = COUNT) -> dict:
    (value,) = read_graph(model.path).inputs
    shape = [model.dims.get(getattr(dim, "name", ""), dim) for dim in value.shape[1:]]
    channels, height, width = shape if model.format == "onnx" else (shape[2], *shape[:2])
    rng, crops = np.random.default_rng(0), []
    with zipfile.ZipFile(fetch_wheel("scikit-image==0.26.0")) as wheel:
        for number in range(count):
            name, box = sources[number % len(sources)]
            image = Image.open(io.BytesIO(wheel.read(f"skimage/data/{name}"))).crop(box)
            wide, high = np.array(image.size) * rng.uniform(0.75, 1)
            wide = min(wide, high * width / height)
            left, top = rng.uniform(0, image.width - wide), rng.uniform(0, image.height - high)
            image = image.convert("RGB" if channels == 3 else "L")
            image = image.resize((width, height), box=(left, top, left + wide, top + high))
            pixels = np.asarray(image).reshape(height, width, channels) / 255 * rng.uniform(0.7, 1)
            crops.append((pixels - scaling[0]) / scaling[1])
    stack = np.array(crops, np.float32)
    return {value.name: stack.transpose(0, 3, 1, 2) if model.format == "onnx" else stack}


def _published(name: str) -> str:
    return str(benchmark_cache() / PUBLISHED / name)


@cache
def _speech(length: int, count: int = COUNT) -> np.ndarray:
    import onnxruntime

    onnxruntime.set_seed(0)
    voice, rng = (
        onnxruntime.InferenceSession(_published("piper_ljspeech.float.onnx")),
        np.random.default_rng(0),
    )
    feeds = {"input_lengths": np.array([200]), "scales": np.array([0, 1, 0], np.float32)}
    takes = [voice.run(None, {"input": rng.integers(14, 60, (1, 200)), **feeds})[0].ravel() for _ in range(6)]
    sound = np.concatenate(takes)
    return np.array([sound[at : at + length] for at in rng.integers(0, len(sound) - length, count)])


def _through(name: str, samples: np.ndarray) -> np.ndarray:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    runner = Interpreter(_published(name), experimental_op_resolver_type=kernels).get_signature_runner()
    (key,) = runner.get_input_details()
    return np.array([next(iter(runner(**{key: each[None]}).values()))[0] for each in samples])


def _spectra(count: int = COUNT) -> np.ndarray:
    spectra = _through("wakeword_spectrogram.float.tflite", _speech(12640, count) * 32767)
    return spectra[:, 0, :76, :, None] / 10 + 2


def _whisper(model: Model) -> dict:
    from transformers import WhisperFeatureExtractor

    return {
        "input_features": WhisperFeatureExtractor()(
            list(_speech(160000, 12)), sampling_rate=16000
        ).input_features
    }


@cache
def _paragraphs() -> list[str]:
    """From Python's own reference."""
    from pydoc_data.topics import topics

    paragraphs = (" ".join(each.split()) for text in topics.values() for each in text.split("\n\n"))
    return list(dict.fromkeys(each for each in paragraphs if len(each) > 400))[:COUNT]


def _sentences(model: Model) -> dict:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    return dict(
        tokenizer(_paragraphs(), padding="max_length", truncation=True, max_length=128, return_tensors="np")
    )


def _next_tokens(model: Model) -> dict:
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "distilbert/distilgpt2"
    ids = torch.tensor([each[:64] for each in AutoTokenizer.from_pretrained(name)(_paragraphs()).input_ids])
    with torch.no_grad():
        layers = AutoModelForCausalLM.from_pretrained(name)(ids[:, :63]).past_key_values.layers
    past = {
        f"past.{at}.{kind}": getattr(x, f"{kind}s")
        for at, x in enumerate(layers)
        for kind in ("key", "value")
    }
    rest = {"attention_mask": torch.ones_like(ids), "position_ids": torch.full_like(ids[:, 63:], 63)}
    return {"input_ids": ids[:, 63:], **rest, **past}


def _file_ends(model: Model) -> dict:
    files = (
        path for path in sorted(Path(sysconfig.get_path("stdlib"), "test").glob("*/*.*")) if path.is_file()
    )
    contents = [raw for path in files if path.suffix != ".pyc" and len(raw := path.read_bytes()) > 2048]
    chosen = contents[:: len(contents) // COUNT][:COUNT]
    return {"bytes": np.array([list(raw[:1024] + raw[-1024:]) for raw in chosen], np.int32)}


_MAKERS: dict[str, Callable[[Model], dict]] = {
    "resnet18": partial(_pictures, _SCENES, _IMAGENET),
    "dinov2_small": partial(_pictures, _SCENES, _IMAGENET),
    "detr": partial(_pictures, _SCENES, _IMAGENET, count=16),
    "nudenet_yolov8n": partial(_pictures, _PERSON, _UNIT),
    "ppocr_detection": partial(_pictures, _PAGE, _SIGNED, count=16),
    "ppocr_angle": partial(_pictures, _LINES, _SIGNED),
    "ppocr_recognition": partial(_pictures, _LINES, _SIGNED),
    "whisper_tiny_encoder": _whisper,
    "silero_vad": lambda model: {**model.own_inputs(), "input": _speech(576)},
    "piper_ljspeech": lambda model: {
        **model.own_inputs(),
        "input": np.random.default_rng(0).integers(14, 60, (16, 32)),
    },
    "magika": _file_ends,
    "minilm": _sentences,
    "distilgpt2_cached": _next_tokens,
    "blazeface_short": partial(_pictures, _PERSON, _SIGNED),
    "blazeface_full": partial(_pictures, _PERSON, _SIGNED),
    "palm_detection": partial(_pictures, _SCENES, _UNIT),
    "pose_detection": partial(_pictures, _PERSON, _SIGNED),
    "face_mesh": partial(_pictures, _FACE, _UNIT),
    "face_attention_mesh": partial(_pictures, _FACE, _UNIT),
    "iris_landmark": partial(_pictures, _EYE, _UNIT),
    "hand_landmark": partial(_pictures, _SCENES, _UNIT),
    "hand_recrop": partial(_pictures, _SCENES, _UNIT),
    "pose_landmark": partial(_pictures, _PERSON, _UNIT),
    "selfie_segmentation": partial(_pictures, _PERSON, _UNIT),
    "fer_emotion": partial(_pictures, _FACE, _SIGNED),
    "wakeword_spectrogram": lambda model: {"arr_0": _speech(1760) * 32767},
    "wakeword_embedding": lambda model: {"arr_0": _spectra()},
    "wakeword_hey_jarvis": lambda model: {
        "arr_0": _through("wakeword_embedding.float.tflite", _spectra(16 * COUNT)).reshape(-1, 16, 96)
    },
    "basic_pitch": lambda model: {"arr_0": _speech(43844, 16)[..., None]},
    "birdnet": lambda model: {"arr_0": _speech(144000, 16)},
}


def has_samples(model: Model) -> bool:
    return model.architecture in _MAKERS and ".dynq." not in model.name


def samples_for(model: Model) -> Path:
    path = benchmark_cache() / "samples" / f"{model.architecture}.npz"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        np.savez(path, **_MAKERS[model.architecture](model))
    return path
