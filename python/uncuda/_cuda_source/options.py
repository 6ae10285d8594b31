"""Every option of nvcc, and what becomes of it.

An entry is the long name, and then the short one if that is another word. It ends with `=` if the
option takes a value.
"""

from __future__ import annotations

from typing import NamedTuple

_TRANSLATED = """
    preprocess/E generate-dependencies/M generate-nonsystem-dependencies/MM
    generate-dependencies-with-compile/MD generate-nonsystem-dependencies-with-compile/MMD
    dependency-output/MF= generate-dependency-targets/MP dependency-target-name/MT=
    compile/c device-c/dc device-w/dw device-link/dlink link lib run run-args= relocatable-link/r
    output-file/o= output-directory/odir= pre-include/include= library/l= define-macro/D=
    undefine-macro/U= include-path/I= system-include/isystem= library-path/L= profile/pg debug/g
    optimize/O= ftemplate-depth= shared x= std= compiler-options/Xcompiler= linker-options/Xlinker=
    archiver-binary/arbin= archive-options/Xarchive= forward-unknown-to-host-compiler
    forward-unknown-to-host-linker forward-unknown-opts dryrun verbose/v keep keep-dir= save-temps
    relocatable-device-code/rdc= fmad= list-gpu-code/code-ls list-gpu-arch/arch-ls help/h version/V
    default-stream= options-file/optf="""
# They tune or describe NVIDIA's code, or permit what is permitted here anyway.
_DROPPED = """
    objdir-as-tempdir/objtemp compiler-bindir/ccbin= allow-unsupported-compiler cudart= cudadevrt=
    libdevice-directory/ldir= target-directory/target-dir= use-local-env force-cl-env-setup
    device-debug/G generate-line-info/lineinfo optimization-info/opt-info= Ofast-compile/Ofc= dopt=
    dlink-time-opt/dlto lto gen-opt-lto ftemplate-backtrace-limit= no-exceptions/noeh
    no-host-device-initializer-list/nohdinitlist no-host-device-move-forward/nohdmoveforward
    expt-relaxed-constexpr extended-lambda expt-extended-lambda machine/m= m64 ptxas-options/Xptxas=
    nvlink-options/Xnvlink= Xcudafe= Xfatbin= Xcicc= static-global-template-stub=
    device-entity-has-hidden-visibility= dont-use-profile/noprof threads/t= split-compile=
    split-compile-extended= fdevice-syntax-only fdevice-time-trace= time= input-drive-prefix/idp=
    dependency-drive-prefix/ddp= drive-prefix/dp= no-align-double no-device-link/nodlink
    gpu-architecture/arch= gpu-code/code= generate-code/gencode= entries/e= maxrregcount=
    use_fast_math ftz= prec-div= prec-sqrt= extra-device-vectorization
    disable-warnings/w keep-device-functions source-in-ptx/src-in-ptx restrict Wreorder
    Wdefault-stream-launch Wmissing-launch-bounds Wext-lambda-captures-this
    Wno-deprecated-declarations Wno-deprecated-gpu-targets Werror= resource-usage/res-usage
    extensible-whole-program/ewp no-compress qpp-config= display-error-number/err-no
    no-display-error-number/no-err-no diag-error= diag-suppress= diag-warn=
    brief-diagnostics/brief-diag= jump-table-density/jtd= relocatable-ptx/reloc-ptx
    device-stack-protector= compress-mode= frandom-seed= jobserver"""
_REFUSED = {
    "cuda cubin fatbin ptx optix-ir ltoir compile-as-tools-patch/astoolspatch": (
        "there is no GPU code here; compile the source to an object with -c, and launch its "
        "kernels with <<<...>>>"
    ),
    "host-linker-script/hls= augment-host-linker-script/aug-hls": (
        "objects need no linker script here; remove the option"
    ),
    "clean-targets/clean": "remove the files yourself",
    "sanitize=": "give -Xcompiler -fsanitize=address in its place",
}


class Option(NamedTuple):
    #: With its dash.
    short_name: str
    takes_value: bool
    is_dropped: bool = False
    #: Why it is refused, and the way out.
    advice: str = ""


def _read(entries: str, is_dropped: bool = False, advice: str = "") -> dict[str, Option]:
    options = {}
    for entry in entries.split():
        long, _, short = entry.rstrip("=").partition("/")
        option = Option(f"-{short or long}", entry.endswith("="), is_dropped, advice)
        options[f"--{long}"] = options[option.short_name] = option
    return options


#: By both names.
OPTIONS = _read(_TRANSLATED) | _read(_DROPPED, is_dropped=True)
for _entries, _advice in _REFUSED.items():
    OPTIONS |= _read(_entries, advice=_advice)
