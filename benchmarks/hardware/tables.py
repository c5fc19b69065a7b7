"""The result tables in the wheel: one for each device, operator and version, with a row per kind of case."""

import io
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from benchmarks.hardware.cases import DEVICES, RESULTS, DeviceResult

_FOLDER = "winml/modelkit/analyze/rules/runtime_check_rules"
_FILE = re.compile(rf"{_FOLDER}/(\w+)/([A-Za-z0-9]+)_\1_([a-z.]+)_opset(\d+)(_qdq)?\.parquet")
_RESULT = "compile_run_success"
_NONE = '{"t":"none"}'


@dataclass(frozen=True, order=True)
class OperatorForm:
    op: str
    domain: str
    opset: int
    quantized: bool

    @property
    def family(self) -> str:
        return f"{self.op}.qdq" if self.quantized else self.op


def list_tables(wheel: zipfile.ZipFile) -> dict[OperatorForm, dict[str, str]]:
    """Each subject's file for each device. Patterns are left out: some of their results are only deduced."""
    devices = {device.tables: name for name, device in DEVICES.items()}
    tables: dict[OperatorForm, dict[str, str]] = {}
    for match in filter(None, map(_FILE.fullmatch, wheel.namelist())):
        folder, op, domain, opset, quantized = match.groups()
        if folder in devices and not op.endswith("Pattern"):
            subject = OperatorForm(op, domain, int(opset), bool(quantized))
            tables.setdefault(subject, {})[devices[folder]] = match[0]
    return dict(sorted(tables.items()))


def look_up(table: bytes, cases: Sequence[Mapping[str, str]]) -> list[tuple[str, DeviceResult] | None]:
    """For each case's encoded properties: its row's conditions and result, if there is such a row."""
    import pyarrow
    from pyarrow import compute, parquet

    rows = parquet.ParquetFile(io.BytesIO(table)).read(use_threads=False)
    columns = sorted(set(rows.column_names) - {_RESULT})
    keys = compute.binary_join_element_wise(*(rows[column] for column in columns), "\t")
    wanted = ["\t".join(case.get(column, _NONE) for column in columns) for case in cases]
    places = compute.index_in(pyarrow.array(wanted, keys.type), keys).to_pylist()
    return [
        None if place is None else (key, RESULTS[tuple(rows[_RESULT][place].as_py())])
        for key, place in zip(wanted, places, strict=True)
    ]
