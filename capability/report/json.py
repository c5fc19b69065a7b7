"""Reports as JSON."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

import msgspec

from capability.errors import OpcheckError
from capability.report.model import SCHEMA_VERSION, Report


class _Files(msgspec.Struct):
    files: list[Report]


def read_json(path: Path) -> list[Report]:
    """What `render_json` or `Report.to_dict` gave, in this release or an earlier one."""
    try:
        data = json.loads(path.read_bytes())
        if (stated := data["schema_version"]) != SCHEMA_VERSION:
            raise OpcheckError(f"{path}: schema_version: this opcheck reads {SCHEMA_VERSION}, not {stated}")
        return msgspec.convert(data if "files" in data else {"files": [data]}, _Files).files
    except OSError as error:
        raise OpcheckError(f"{path}: {str(error.strerror).lower()}") from None
    except (ValueError, TypeError, KeyError, RecursionError, msgspec.ValidationError) as error:
        reason = "it has no schema_version" if isinstance(error, KeyError | TypeError) else error
        raise OpcheckError(f"{path}: not a report of opcheck check --format json: {reason}") from None


def render_json(reports: Sequence[Report]) -> str:
    files = msgspec.to_builtins(list(reports))
    for file in files:
        del file["schema_version"]
    return indented({"schema_version": SCHEMA_VERSION, "files": files})


def indented(document: object) -> str:
    """Asked to indent, the json module leaves its compiled encoder, and takes several times as long."""
    try:
        return msgspec.json.format(json.dumps(document), indent=2) + "\n"
    except msgspec.DecodeError:
        # It has the lone surrogates of a path that is not UTF-8.
        return json.dumps(document, indent=2) + "\n"
