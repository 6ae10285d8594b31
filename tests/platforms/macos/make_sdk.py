"""make_sdk.py ZIG_WHEEL FOLDER: lays out the parts of macOS's SDK that Zig publishes.

They are the C headers and the list of libSystem's symbols of macOS 14, and libc++'s headers.
"""

import sys
import zipfile
from pathlib import Path

PLACES = {
    "ziglang/lib/libc/include/any-macos-any/": "usr/include",
    "ziglang/lib/libcxx/include/": "usr/include/c++/v1",
    "ziglang/lib/libcxxabi/include/": "usr/include/c++/v1",
    "ziglang/lib/libc/darwin/": "usr/lib",
}
# Zig gives its own on the command line. With these, libc++ refuses what macOS 14's copy lacks.
SETTINGS = b"""#define _LIBCPP_ABI_VERSION 1
#define _LIBCPP_ABI_NAMESPACE __1
#define _LIBCPP_PSTL_CPU_BACKEND_SERIAL
#define _LIBCPP_HARDENING_MODE_DEFAULT _LIBCPP_HARDENING_MODE_NONE
"""

wheel, sdk = zipfile.ZipFile(sys.argv[1]), Path(sys.argv[2])
for name in wheel.namelist():
    for start, place in PLACES.items():
        if name.startswith(start) and not name.endswith("/"):
            file = sdk / place / name.removeprefix(start)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes((SETTINGS if file.name == "__config" else b"") + wheel.read(name))
for library in "c", "dl", "m", "pthread":
    (sdk / f"usr/lib/lib{library}.tbd").symlink_to("libSystem.tbd")
