"""Reports as JSON."""

from __future__ import annotations

import json
from collections.abc import Sequence

from capability.report.model import SCHEMA_VERSION, Report


def render_json(reports: Sequence[Report]) -> str:
    files = [
        {key: value for key, value in report.to_dict().items() if key != "schema_version"}
        for report in reports
    ]
    return json.dumps({"schema_version": SCHEMA_VERSION, "files": files}, indent=2) + "\n"
