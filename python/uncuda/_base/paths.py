"""Where the compiled modules and the C++ files are installed."""

import os
from pathlib import Path

from uncuda import _core

#: The prefix for `find_package(uncuda)` too. An editable install has its Python apart.
PREFIX = Path(os.path.realpath(_core.__file__)).parent
INCLUDE = PREFIX / "include"
LIBRARIES = PREFIX / "lib"
SOURCES = PREFIX / "src"
