"""How JupyterLab finds the server."""

from __future__ import annotations

import sys
from typing import Any

#: JupyterLab runs one server for a language, and among equals takes the first by name. With this name,
#: opcheck runs only where the user has no other.
KEY = "zz-opcheck"


def server_command() -> list[str]:
    # -P keeps a user's file from being imported in place of a module of the same name.
    return [sys.executable, "-P", "-m", "opcheck", "server"]


def language_servers(manager: object = None) -> dict[str, dict[str, Any]]:
    """The `jupyter_lsp_spec_v1` entry point."""
    return {
        KEY: {
            "version": 2,
            "display_name": "opcheck",
            "argv": server_command(),
            "languages": ["python"],
            "mime_types": ["text/python", "text/x-python", "text/x-ipython"],
            "requires_documents_on_disk": False,
        }
    }
