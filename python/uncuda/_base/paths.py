"""Where the compiled modules and the C++ files are installed, and other libraries."""

import os
from pathlib import Path

from uncuda import _core

#: The prefix for `find_package(uncuda)` too. An editable install has its Python apart.
PREFIX = Path(os.path.realpath(_core.__file__)).parent
INCLUDE = PREFIX / "include"
LIBRARIES = PREFIX / "lib"
SOURCES = PREFIX / "src"


def library_patterns() -> list[str]:
    """For `fnmatch`: the Python files that are not the user's own."""
    import glob
    import sysconfig

    scripts = glob.escape(sysconfig.get_path("scripts"))
    return ["*/site-packages/*", "*/dist-packages/*", f"{scripts}/*", "*/transformers_modules/*"]
