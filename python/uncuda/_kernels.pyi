# See include/uncuda/kernels/translate.h. A refusal is its file, line, feature and advice.
_Refusal = tuple[bytes, int, str, str]

def translate(
    source: bytes,
    library_folders: list[bytes],
    device_type: str,
    wrap_kernels: bool,
    is_relocatable: bool,
    /,
) -> tuple[bytes, list[_Refusal]]: ...
def scan(source: bytes, file: bytes, /) -> list[_Refusal]: ...
def explain_undeclared(name: str, /) -> tuple[str, str] | None: ...

class UnsupportedTriton(Exception): ...

# See include/uncuda/kernels/triton.h, whose `Translation` this gives.
def translate_triton(
    module: str, is_watched: bool, /
) -> tuple[bytes, list[tuple[str, bool]], bool, bool]: ...
