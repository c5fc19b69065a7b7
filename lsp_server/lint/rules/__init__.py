"""The rules on code. Importing this package registers them."""

from capability.discovery import import_submodules

import_submodules(__name__)
