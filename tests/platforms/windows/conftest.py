"""These tests run on Windows, or under wine through `make test-windows`."""

import sys

collect_ignore_glob = [] if sys.platform == "win32" else ["*"]
