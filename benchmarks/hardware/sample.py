"""Make the sample from Microsoft's wheel, and keep it in the cache. None of it is committed."""

import contextlib
import hashlib
import io
import random
import sys
import zipfile
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

import msgspec

from benchmarks.accuracy.suite import benchmark_cache
from benchmarks.hardware.cases import Case, DeviceResult, stratify
from benchmarks.hardware.drawing import ModelMaker, draws
from benchmarks.hardware.tables import OperatorForm, list_tables, look_up
from capability.errors import OpcheckError

WHEEL = "winml-cli==0.4.0"
#: Code from the wheel is run, so only this very file will do.
SHA256 = "24e8849d84c954c308d9c727ac9c48955de3218f16b3f2466c881010f68cde3f"
PACKAGES = ("pyarrow", "pandas", "pydantic", "colorama")
DRAWS_PER_FAMILY = 180
CASES_PER_RESULT = 18
#: The newest that the ONNX Runtime of the results reads; a newer onnx would stamp its own.
IR_VERSION = 11


def load_sample(seed: int) -> list[Case]:
    path = (
        benchmark_cache() / "hardware" / f"{SHA256[:8]}-{seed}-{DRAWS_PER_FAMILY}-{CASES_PER_RESULT}.msgpack"
    )
    if not path.exists():
        encoded = msgspec.msgpack.encode(_make(seed))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encoded)
    return msgspec.msgpack.decode(path.read_bytes(), type=list[Case])


def checked(wheel: Path) -> Path:
    if hashlib.sha256(wheel.read_bytes()).hexdigest() != SHA256:
        raise OpcheckError(f"{wheel} is not Microsoft's {WHEEL}: delete it and try again")
    return wheel


def _make(seed: int) -> list[Case]:
    from benchmarks.accuracy.builders.published import fetch_wheel

    if missing := [name for name in PACKAGES if not find_spec(name)]:
        raise OpcheckError(f"making the sample needs more packages: pip install {' '.join(missing)}")
    path = checked(fetch_wheel(WHEEL))
    sys.path.append(str(path))
    cases: list[Case] = []
    # The generators print every case.
    with zipfile.ZipFile(path) as wheel, contextlib.redirect_stdout(io.StringIO()):
        tables = sorted(list_tables(wheel).items(), key=lambda each: each[0].family)
        for family, members in groupby(tables, key=lambda each: each[0].family):
            cases += _family(wheel, dict(members), random.Random(f"{seed} {family}"))
    return cases


def _family(
    wheel: zipfile.ZipFile, tables: Mapping[OperatorForm, Mapping[str, str]], rng: random.Random
) -> Iterator[Case]:
    # By row, so that a row counts once however many opsets have it.
    found: dict[str, tuple[OperatorForm, ModelMaker, dict[str, DeviceResult]]] = {}
    for subject in rng.sample(list(tables), len(tables)):
        drawn = list(draws(subject, DRAWS_PER_FAMILY // len(tables), rng))
        properties = [each.properties for each in drawn]
        rows = {device: look_up(wheel.read(name), properties) for device, name in tables[subject].items()}
        for place, each in enumerate(drawn):
            if matches := {device: match for device in rows if (match := rows[device][place])}:
                row = min(row for row, _ in matches.values())
                results = {device: result for device, (_, result) in matches.items()}
                found.setdefault(row, (subject, each.build, results))
    order = rng.sample(list(found), len(found))
    for row, devices in zip(order, stratify((found[row][2] for row in order), CASES_PER_RESULT), strict=True):
        if devices:
            subject, build, results = found[row]
            model = build()
            model.ir_version = IR_VERSION
            yield Case(subject.family, subject.opset, row, model.SerializeToString(), results, devices)
