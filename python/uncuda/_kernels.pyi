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
