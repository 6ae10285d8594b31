"""MPI's identity and GPU awareness, and `doctor --cluster`. Open MPI and MPICH are real."""

import json
import os
import re
import shutil
import sysconfig

import pytest

from support import ROOT, UNCUDA, execute, python, succeeded, uncuda, write

MPICH_HEADERS = f"/usr/include/{sysconfig.get_config_var('MULTIARCH')}/mpich"
ANY_USER = {
    "OMPI_ALLOW_RUN_AS_ROOT": 1,
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
    "OMPI_MCA_rmaps_base_oversubscribe": 1,
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}
REAL = [("openmpi", "ompi"), ("mpich", "mpich")]
MPICH = "MPICH Version: 4.2.0"
INTEL = "Intel(R) MPI Library 2021.17 for Linux* OS"
MVAPICH2 = "MVAPICH2 Version      :\t2.3.5"
CRAY = "MPI VERSION    : CRAY MPICH version 8.1.25.17 (ANL base 3.4a2)"
PARASTATION = "=== ParaStation MPI 5.14.0-1 ===\nVersion(PSMPI): (5.14.0-1)"

# Only MPI and the devices are probed, which costs less than a whole doctor.
EXAMINE = """
    import json
    from uncuda import _probe
    from uncuda._backends import installed
    print(json.dumps(_probe.examine_mpi(installed.context(), 60)))
"""


def compile_library(output, *words):
    output.parent.mkdir(parents=True, exist_ok=True)
    succeeded(execute("cc", "-shared", "-fPIC", "-o", output, *words))
    return output


@pytest.fixture(scope="session")
def prefixes(tmp_path_factory):
    """Installations of the stand-in, by the queries that they export."""
    root = tmp_path_factory.mktemp("mpi")
    for kind in ("SPECIFIC_QUERY", "GENERIC_QUERY", "NO_QUERY"):
        compile_library(
            root / kind / "lib" / "libmpi.so.12",
            ROOT / "tests/stand_ins/native/mpi/mpi.c",
            *(f"-D{kind}", f"-I{MPICH_HEADERS}", "-Wl,-soname,libmpi.so.12"),
        )
        write(root / kind / "bin" / "mpirun", "#!/bin/sh\n").chmod(0o755)
    return root


def stand_in(prefixes, version, kind="SPECIFIC_QUERY", **variables):
    return {"PATH": prefixes / kind / "bin", "STAND_IN_VERSION": version, **variables}


def examine(**variables):
    return json.loads(succeeded(python(EXAMINE, **variables)))


def answers(summary):
    return " ".join(each["answer"] for each in summary["awareness"].values())


def codes(report):
    return [finding["code"] for finding in report["findings"]]


def first_on_path(folder, package):
    (folder / "mpirun").symlink_to(shutil.which(f"mpirun.{package}"))
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def mpirun(package, *words, **variables):
    return execute(f"mpirun.{package}", *words, **ANY_USER, **variables)


def fake_mpi4py(site):
    write(site / "mpi4py" / "__init__.py", "raise SystemExit('mpi4py was imported')")
    return site / "mpi4py"


@pytest.mark.parametrize(("package", "name"), REAL)
def test_the_library_is_that_of_the_first_mpirun(tmp_path, package, name):
    summary = examine(**first_on_path(tmp_path, package))
    said = succeeded(mpirun(package, "--version"))
    assert (summary["name"], summary["version"]) == (name, re.search(r"\d+(\.\d+)+", said)[0])
    assert summary["awareness"]["cuda"]["evidence"].startswith("MPIX_Query_cuda_support gives 0")
    assert not summary["gpu_aware"]


def test_the_loaders_path_replaces_the_systems_library(prefixes, tmp_path):
    shutil.copy(prefixes / "SPECIFIC_QUERY/lib/libmpi.so.12", tmp_path / "libmpi.so.40")
    variables = {"LD_LIBRARY_PATH": tmp_path, "STAND_IN_VERSION": "Open MPI v5.0.11,"}
    assert examine(**first_on_path(tmp_path, "openmpi"), **variables)["version"] == "5.0.11"


def test_without_mpi_nothing_is_probed(tmp_path):
    report = json.loads(uncuda("doctor", "--json", PATH=tmp_path).stdout)
    assert not [name for name in report["fingerprint"]["probes"] if "mpi" in name]
    assert not report["fingerprint"]["mpi"]["found"]


@pytest.mark.parametrize(
    ("version", "kind", "variables", "expected"),
    [
        (MPICH, "GENERIC_QUERY", {"STAND_IN_AWARE": "hip"}, "no yes no"),
        (MPICH, "GENERIC_QUERY", {"MPIR_CVAR_ENABLE_HCOLL": 1}, "no no no"),
        (INTEL, "SPECIFIC_QUERY", {"STAND_IN_AWARE": "ze"}, "no no yes"),
        (MVAPICH2, "SPECIFIC_QUERY", {"STAND_IN_AWARE": "cuda"}, "no no no"),
        (MVAPICH2, "SPECIFIC_QUERY", {"STAND_IN_AWARE": "cuda", "MV2_USE_CUDA": 1}, "yes no no"),
        (MVAPICH2, "NO_QUERY", {"MV2_USE_CUDA": 1}, "unknown no unknown"),
        (PARASTATION, "NO_QUERY", {"PSP_CUDA": 1}, "no unknown unknown"),
        (CRAY, "NO_QUERY", {}, "no no unknown"),
        (CRAY, "NO_QUERY", {"MPICH_GPU_SUPPORT_ENABLED": 1}, "unknown unknown unknown"),
        (MPICH, "NO_QUERY", {"UNCUDA_MPI_AWARE": "cuda, level_zero"}, "yes no yes"),
    ],
)
def test_awareness(prefixes, version, kind, variables, expected):
    assert answers(examine(**stand_in(prefixes, version, kind, **variables))) == expected


def test_a_source_build_of_mpi4py_decides_and_brings_crays_transport(prefixes, tmp_path):
    source = write(tmp_path / "module.c", "extern int PyExc_Exception; int* e = &PyExc_Exception;")
    transport = compile_library(
        tmp_path / "libmpi_gtl_hsa.so", write(tmp_path / "empty.c", ""), "-Wl,-hlibmpi_gtl_hsa.so"
    )
    library = prefixes / "NO_QUERY" / "lib" / "libmpi.so.12"
    compile_library(
        fake_mpi4py(tmp_path) / f"MPI{sysconfig.get_config_var('EXT_SUFFIX')}",
        *(source, "-Wl,--no-as-needed", library, transport),
        f"-Wl,-rpath,{library.parent}:{tmp_path}",
    )
    summary = examine(
        **first_on_path(tmp_path, "mpich"),
        PYTHONPATH=tmp_path,
        STAND_IN_VERSION=CRAY,
        MPICH_GPU_SUPPORT_ENABLED=1,
    )
    assert (summary["name"], summary["origin"]) == ("craympi", "mpi4py")
    assert summary["library_path"] == str(library)
    assert answers(summary) == "no yes unknown"
    assert codes(summary) == ["mpi-mismatch"]


def test_a_wheel_of_mpi4py_looks_in_its_environment_unless_told(prefixes, tmp_path):
    site = tmp_path / "lib" / "python3.11" / "site-packages"
    write(fake_mpi4py(site) / "MPI.mpich.cpython-311-x86_64-linux-gnu.so", "")
    library = shutil.copy(prefixes / "NO_QUERY" / "lib" / "libmpi.so.12", tmp_path / "lib")
    variables = stand_in(prefixes, MPICH, PYTHONPATH=site)
    summary = examine(**variables)
    assert (summary["library_path"], codes(summary)) == (str(library), [])
    summary = examine(**variables, MPI4PY_LIBMPI=tmp_path / "absent.so")
    assert codes(summary) == ["mpi4py-without-library"]
    assert summary["origin"].endswith("mpirun")


def test_a_crash_in_init_keeps_the_identity(prefixes):
    result = uncuda("doctor", "--json", **stand_in(prefixes, INTEL, STAND_IN_FAULT="crash"))
    report = json.loads(result.stdout)
    assert result.returncode == 1
    assert "probe-failed" in codes(report)
    assert report["fingerprint"]["mpi"]["version"] == "2021.17"
    assert report["fingerprint"]["mpi"]["awareness"]["cuda"]["answer"] == "unknown"


def test_the_probe_gets_neither_the_jobs_variables_nor_its_descriptors(prefixes):
    source = """
        import os
        os.dup2(0, 40)
        from uncuda.mpi import CUDA_AWARE_MPI
        print(CUDA_AWARE_MPI)
    """
    job = {"PMI_FD": 40, "PMIX_RANK": 1, "STAND_IN_LAUNCHER_FD": 40, "STAND_IN_AWARE": "cuda"}
    assert succeeded(python(source, **stand_in(prefixes, MPICH, **job))) == "True"


def test_the_python_names_load_neither_torch_nor_mpi(prefixes, tmp_path):
    write(tmp_path / "torch" / "version.py", "__version__ = '2.9.0a0'\nhip = '6.4'\ncuda = None")
    write(tmp_path / "torch" / "__init__.py", "class cuda:\n    is_available = lambda: True")
    source = """
        import platform, sys
        from uncuda import mpi
        assert "uncuda._probe" not in sys.modules
        from uncuda.mpi import *
        assert mpi_library == MPILibraryInfo(MPILibrary.IntelMPI, "2021.17")
        assert PLATFORM == platform.platform() and not hasattr(mpi, "OTHER")
        assert "torch" not in sys.modules and "libmpi" not in open("/proc/self/maps").read()
        print(CUDA_AWARE_MPI, ROCM_AWARE_MPI, GPU_AWARE_MPI)
        print(TORCH_VERSION, TORCH_CUDA_IS_AVAILABLE, CUDA_IS_ACTUALLY_ROCM)
    """
    variables = stand_in(prefixes, INTEL, STAND_IN_AWARE="cuda", PYTHONPATH=tmp_path)
    said = succeeded(python(source, **variables, CUDA_VISIBLE_DEVICES=""))
    assert said.splitlines() == ["True False False", "2.9.0a0 True True"]


def test_a_bad_override_is_an_error(tmp_path):
    variables = {"PATH": tmp_path, "UNCUDA_MPI_AWARE": "maybe"}
    result = python("from uncuda.mpi import CUDA_AWARE_MPI", **variables)
    assert "ValidationError: UNCUDA_MPI_AWARE must be" in result.stderr
    assert uncuda("doctor", **variables).returncode == 1


@pytest.mark.parametrize(("package", "name"), REAL)
def test_ranks_that_agree(package, name):
    result = mpirun(package, "-n", 2, UNCUDA, "doctor", "--cluster", "--json")
    report = json.loads(succeeded(result))
    assert report["differences"] == []
    for rank in report["ranks"]:
        assert rank["fingerprint"]["mpi"]["name"] == name
        assert rank["fingerprint"]["probes"]["mpi"]["was_asked"]
    assert len(report["ranks"]) == 2


@pytest.mark.parametrize("package", dict(REAL))
def test_a_rank_that_differs_and_whose_probe_crashes(prefixes, tmp_path, package):
    fake_mpi4py(tmp_path)
    broken = (
        *("env", f"PYTHONPATH={tmp_path}", f"MPI4PY_LIBMPI={prefixes}/NO_QUERY/lib"),
        *("STAND_IN_VERSION=MVAPICH Version: 4.1", "STAND_IN_FAULT=crash"),
    )
    doctor = (UNCUDA, "doctor", "--cluster")
    result = mpirun(package, "-n", 1, *doctor, ":", "-n", 1, *broken, *doctor)
    assert result.returncode == 1
    assert result.stdout.count("Differences") == 1
    assert re.search(r"mpi.version\n +rank 0: [\d.]+\n +rank 1: 4.1\n", result.stdout)
    assert "error on rank 1: The mpi4py probe" in result.stdout


def test_a_rank_that_never_comes_does_not_hang_the_others():
    doctor = (UNCUDA, "doctor", "--cluster", "--no-mpi")
    words = ("-n", 1, *doctor, ":", "-n", 1, "sleep", 300)
    result = mpirun("openmpi", *words, UNCUDA_PROBE_TIMEOUT=0.3)
    assert result.returncode == 1
    assert "the other ranks did not all answer" in result.stderr
    assert "Traceback" not in result.stderr


def test_outside_a_job_there_is_one_rank(tmp_path):
    assert "There is one rank" in succeeded(uncuda("doctor", "--cluster", PATH=tmp_path))
