"""A run without computing reads no large tensor, and leaves checkpoints as they were."""

import gzip
import io
import json
import os
import pickle
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import fsspec
import numpy as np
import pytest
import safetensors
import safetensors.torch
import torch
import torch.distributed.checkpoint as dcp

import support
import uncuda
from uncuda._torch import values

HUGE = (100_000, 300_000)


def sizing():
    return uncuda.activate(no_compute=True, gpu_memory="400GiB", quiet=True)


def contents(folder):
    paths = sorted(Path(folder).rglob("*"))
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in paths}


def state():
    return {"weight": torch.randn(300, 300, device="cuda"), "step": torch.tensor([7, 8])}


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def to_open_file(saved, path):
    with open(path, "wb") as file:
        torch.save(saved, file)


def through_buffer(saved, path):
    torch.save(saved, buffer := io.BytesIO())
    filesystem = fsspec.filesystem("file")
    with filesystem.transaction, filesystem.open(path, "wb") as file:
        file.write(buffer.getvalue())


def through_temporary_file(saved, path):
    descriptor, temporary = tempfile.mkstemp(dir=".")
    with os.fdopen(descriptor, "wb") as file:
        torch.save(saved, file)
    os.replace(temporary, path)


def after_backing_up(saved, path):
    if os.path.exists(path):
        os.rename(path, "previous.pt")
    torch.save(saved, "latest.pt")
    shutil.copy("latest.pt", path)


def after_deleting(saved, path):
    Path(path).unlink(missing_ok=True)
    assert not os.path.exists(path) and not os.listdir()
    with open(path, "xb") as file:
        torch.save(saved, file, _use_new_zipfile_serialization=False)


def compressed(saved, path):
    Path(path).write_bytes(gzip.compress(pickle.dumps(saved)))


def packed(saved, path):
    with open(path, "wb") as file:
        file.write(struct.pack("i", 42))
        file.flush()
        numbers = saved["weight"].cpu().view(-1).numpy()
        file.write(struct.pack(f"{len(numbers)}f", *numbers))


def updated_in_place(saved, path):
    with open(path, "r+b" if os.path.exists(path) else "ab") as file:
        pickle.dump(saved, file)


def piece_by_piece(saved, path):
    archive, storage = torch.PyTorchFileWriter(path), saved["weight"].cpu().untyped_storage()
    archive.write_record("data/0", storage, storage.nbytes())
    archive.write_end_of_file()
    reader = torch.PyTorchFileReader(path)
    read = reader.get_storage_from_record("data/0", storage.nbytes(), torch.UntypedStorage)
    assert values.is_unknown(read)


def through_shared_memory(saved, path):
    torch.from_numpy(array := np.zeros((300, 300), np.float32)).copy_(saved["weight"])
    np.save(path, array)


def model():
    return torch.nn.Linear(300, 300)


def unpickled(path):
    return pickle.loads(gzip.decompress(Path(path).read_bytes()))


SAVERS = {
    "torch.save": ("model.pt", torch.save, torch.load),
    "open file": ("state", to_open_file, torch.load),
    "buffer": ("last.ckpt", through_buffer, torch.load),
    "rename": ("model.pt", through_temporary_file, torch.load),
    "backup": ("best.pth", after_backing_up, torch.load),
    "delete": ("model.pt", after_deleting, torch.load),
    "safetensors": ("a.safetensors", safetensors.torch.save_file, safetensors.torch.load_file),
    "safetensors bytes": (
        "a.safetensors",
        lambda saved, path: Path(path).write_bytes(safetensors.torch.save(saved)),
        lambda path: safetensors.torch.load(Path(path).read_bytes()),
    ),
    "compressed": ("a.pkl.gz", compressed, unpickled),
    "pieces": ("a.pth", piece_by_piece, None),
    "struct": ("a.bin", packed, None),
    "update": ("a.pkl", updated_in_place, None),
    "np.save": ("a.npy", lambda saved, path: np.save(path, saved["weight"].cpu().numpy()), None),
    "np.savez": ("a.npz", lambda saved, path: np.savez(path, w=saved["weight"].cpu()), None),
    "tofile": ("a.raw", lambda saved, path: saved["weight"].cpu().numpy().tofile(path), None),
    "shared memory": ("a.npy", through_shared_memory, None),
    "arrays": ("a.pt", lambda saved, path: torch.save(saved["weight"].cpu().numpy(), path), None),
    "jit": ("a.pt", lambda _, path: torch.jit.save(torch.jit.script(model()), path), None),
    "export": (
        "a.pt2",
        lambda _, path: torch.export.save(torch.export.export(model(), (torch.ones(300),)), path),
        None,
    ),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("kind", SAVERS)
def test_saving_leaves_the_folders_as_they_were(here, capsys, kind):
    name, save, load = SAVERS[kind]
    for folder in ("empty", "taken"):
        os.mkdir(folder)
    torch.save({"real": torch.ones(3)}, f"taken/{name}")
    before = contents(here)
    with sizing():
        for folder in ("empty", "taken"):
            os.chdir(here / folder)
            save(state(), name)
            assert os.path.getsize(name)
            if load:
                loaded = load(name)
                assert loaded["step"].tolist() == [7, 8]
                assert loaded["weight"].shape == (300, 300) and values.is_unknown(loaded["weight"])
        with io.FileIO(name) as unwatched:
            assert unwatched.read() == before[f"taken/{name}"]
    assert contents(here) == before
    assert capsys.readouterr().err.count("is not written") == 1


def test_what_is_sound_is_written(here):
    torch.save(torch.ones(3), "model.pt")
    Path("memory_results.json").write_text("old")
    with sizing():
        np.save("tokens.npy", np.arange(5))
        torch.save(state(), "model.pt")
        Path("history.pkl").write_bytes(pickle.dumps([1, 2]))
        state()["weight"].cpu().numpy()
        torch.save(torch.arange(3), "ids.pt")
        to_open_file(torch.arange(4), "more.pt")
        Path("memory_results.json").write_text("new")
        Path("notes").write_bytes(b"text")
    assert np.load("tokens.npy").tolist() == [0, 1, 2, 3, 4]
    assert pickle.loads(Path("history.pkl").read_bytes()) == [1, 2]
    assert [len(torch.load(name)) for name in ("ids.pt", "more.pt")] == [3, 4]
    assert (Path("memory_results.json").read_text(), Path("notes").read_text()) == ("new", "text")


def test_rotation_keeps_real_checkpoints_and_leaves_no_half_written_one(here):
    def save(folder, saved):
        os.makedirs(folder)
        Path(folder, "info.txt").write_text(str(len(saved)))
        torch.save(saved, f"{folder}/model.pt")
        Path("out/latest").write_text(folder + str(len(saved)))

    for step in (1, 2):
        save(f"out/step-{step}", {})
    before = contents(here)
    with sizing():
        for step in (3, 1, 4):
            save(f"out/tmp{step}", state())
            os.rename(f"out/tmp{step}", f"out/step-{step}")
            for old in Path("out").glob("step-*"):
                if old.name != f"step-{step}":
                    shutil.rmtree(old)
            assert sorted(os.listdir("out")) == ["latest", f"step-{step}"]
            assert "weight" in torch.load(f"out/step-{step}/model.pt")
    assert contents(here) == before


def test_a_folder_can_be_swapped_for_a_new_one(here):
    os.mkdir("current")
    torch.save({}, "current/model.pt")
    before = contents(here)
    with sizing():
        for _ in range(2):
            os.mkdir("next")
            torch.save(state(), "next/model.pt")
            os.rename("current", "previous")
            os.rename("next", "current")
            shutil.rmtree("previous")
            assert os.listdir() == ["current"] and "weight" in torch.load("current/model.pt")
    assert contents(here) == before


def copy_and_delete(source, target):
    Path(target).write_bytes(Path(source).read_bytes())
    os.remove(source)


def over_a_new_file(source, target):
    Path(target).write_text("new")
    subprocess.run(["mv", source, target], check=True)


@pytest.mark.parametrize("move", [shutil.move, copy_and_delete, over_a_new_file])
@pytest.mark.parametrize("folder", ["run", "epoch_1"])
def test_an_older_file_survives_in_a_folder_that_the_run_made(here, folder, move):
    Path("config.yaml").write_text("mine")
    os.utime("config.yaml", (0, 0))
    with sizing():
        os.mkdir("new")
        move("config.yaml", "new/config.yaml")
        Path("new/train.log").write_text("step 1")
        Path("new/tokenizer.json").write_text("{}")
        torch.save(state(), "new/model.pt")
        os.rename("new", folder)
    left = {f"{folder}/config.yaml": b"mine", f"{folder}/train.log": b"step 1"}
    assert contents(here) == {folder: False, **left}


def test_an_older_file_survives_a_move_over_a_kept_one(here):
    torch.save({}, "model.pt")
    Path("config.json").write_text("kept")
    Path("draft.txt").write_text("mine")
    before = contents(here)
    with sizing():
        os.replace("draft.txt", "config.json")
        assert Path("config.json").read_text() == "mine" and not os.path.exists("draft.txt")
    assert contents(here) == before


def test_a_kept_checkpoint_can_be_used_under_its_new_name(here):
    os.makedirs("out/empty")
    torch.save("real", "out/last.pt")
    before = contents(here)
    with sizing():
        os.rename("out/last.pt", "out/previous.pt")
        assert torch.load("out/previous.pt") == "real"
        torch.save(state(), "out/last.pt")
        os.rename("out", "old")
        shutil.copytree("old", "out")
        assert torch.load("old/previous.pt") == torch.load("out/previous.pt") == "real"
        assert "weight" in torch.load("old/last.pt") and "weight" in torch.load("out/last.pt")
        os.remove("out/previous.pt")
        with open("old/previous.pt", "r+b") as file:
            file.write(b"changed")
        torch.save(5, "old/previous.pt")
        assert torch.load("old/previous.pt") == 5
    assert contents(here) == before


def test_an_open_temporary_file_gets_what_is_saved_under_its_name(here):
    with sizing(), tempfile.NamedTemporaryFile() as file:
        torch.save(state(), file.name)
        assert values.is_unknown(torch.load(file)["weight"])


def test_a_kept_file_is_not_changed_in_place(here):
    for name in ("model.pt", "trainer_state.json"):
        Path(name).write_text("real")
    before = contents(here)
    with sizing():
        with open("trainer_state.json", "r+") as file:
            file.write("h")
        with open("trainer_state.json", "a") as file:
            file.write("ed")
        os.truncate("model.pt", 2)
        assert contents(here) == {"model.pt": b"re", "trainer_state.json": b"healed"}
    assert contents(here) == before


def test_pictures_are_kept_and_results_only_with_a_checkpoint(here):
    results = {"out/eval_results.json": "real", "out/trainer_state.json": "real"}
    results |= {"results.json": "new", "out/memory_results.json": "new", "out/peak.json": "new"}
    results |= {"sample.png": "real"}
    os.makedirs("out/checkpoint-1")
    for name in ("out/checkpoint-1/model.pt", *results):
        Path(name).write_text("real")
    with sizing():
        for name in results:
            Path(name).write_text("new")
    assert {name: Path(name).read_text() for name in results} == results


def test_the_patched_functions_behave_as_built_ins(here):
    with sizing():

        class Holder:
            stat, opens = os.stat, open

        Holder().opens("notes.txt", "w").close()
        assert Holder().stat("notes.txt").st_size == 0
        assert pickle.loads(pickle.dumps((open, os.stat))) == (open, os.stat)


def test_a_deletion_does_not_slow_the_way_to_other_files(here, monkeypatch):
    os.makedirs("out/deep")
    for name in ("out/deep/model.pt", "notes.txt"):
        Path(name).write_text("real")
    with sizing(), monkeypatch.context() as patch:
        shutil.rmtree("out")
        assert not os.path.exists("out/deep/model.pt")
        patch.delattr(os.path, "realpath")
        assert os.path.exists("notes.txt") and Path("notes.txt").read_text() == "real"


def test_pytest_judges_each_test_alone_and_prunes_its_folders(here):
    source = """
        import pathlib, torch

        def test_reads_an_array(tmp_path):
            torch.randn(512, 512).numpy()
            (tmp_path / "made-up.bin").write_bytes(bytes(9))
            pathlib.Path("made-up.bin").write_bytes(bytes(9))

        def test_writes_a_report():
            pathlib.Path("report.xlsx").write_bytes(bytes(9))
    """
    Path("base").mkdir()
    Path("base/earlier.bin").write_bytes(bytes(9))
    options = ("--uncuda-no-compute", "--basetemp=base", support.write(here / "test_it.py", source))
    done = support.execute(sys.executable, "-m", "pytest", *options, cwd=here)
    assert "2 passed" in done.stdout, done.stdout
    assert os.path.exists("report.xlsx") and not os.path.exists("made-up.bin")
    assert os.path.exists("base/test_reads_an_array0/made-up.bin")
    assert not os.path.exists("base/earlier.bin")


@pytest.mark.filterwarnings("ignore:torch.distributed is", "ignore:Detected an existing")
def test_distributed_checkpoint(here):
    dcp.save({"weight": torch.ones(3)}, checkpoint_id="real")
    before = contents(here)
    with sizing():
        for folder in ("real", "new/deep"):
            dcp.save(state(), checkpoint_id=folder)
            dcp.load(loaded := {**state(), "step": torch.tensor([0, 0])}, checkpoint_id=folder)
            assert loaded["step"].tolist() == [7, 8]
    assert contents(here) == before


def test_run_clears_up_after_a_program_that_is_killed(here):
    source = """
        import os, torch
        os.mkdir("checkpoint-1")
        torch.save(torch.randn(100_000, 300_000), "checkpoint-1/model.pt")
        print(os.listdir("checkpoint-1"), flush=True)
        os.kill(os.getpid(), 9)
    """
    result = support.run(source, "--no-compute", cwd=here)
    assert (result.returncode, result.stdout) == (-9, "['model.pt']\n"), result.stderr
    assert contents(here) == {}


def test_torch_loads_a_file_that_is_larger_than_the_memory(here):
    with sizing(), torch.serialization.skip_data():
        torch.save({"weight": torch.empty(HUGE)}, "huge.pt")
    assert os.path.getsize("huge.pt") > 10**11
    with sizing(), open("huge.pt", "rb") as file:
        assert torch.load("huge.pt", mmap=True)["weight"].shape == HUGE
        loaded = torch.load(file, map_location="cuda", weights_only=False)
        assert values.is_unknown(loaded["weight"]) and torch.cuda.memory_allocated() > 10**11


def test_safetensors_loads_a_file_that_is_larger_than_the_memory(here):
    size = 8 + 4 * HUGE[0] * HUGE[1]
    header = {
        "step": {"dtype": "I64", "shape": [], "data_offsets": [0, 8]},
        "weight": {"dtype": "F32", "shape": HUGE, "data_offsets": [8, size]},
    }
    text = json.dumps(header).encode()
    with open("huge.safetensors", "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text + struct.pack("<q", 7))
        file.truncate(8 + len(text) + size)
    Path("bad.safetensors").write_text("no such thing")
    with sizing():
        loaded = safetensors.torch.load_file("huge.safetensors", device="cuda")
        assert loaded["step"].item() == 7 and values.is_unknown(loaded["weight"])
        with pytest.raises(safetensors.SafetensorError):
            safetensors.torch.load_file("bad.safetensors")


def sliced(path):
    with safetensors.safe_open(path, "pt", device=0) as file:
        return {name: file.get_slice(name)[..., ::2] for name in file.keys()}  # noqa: SIM118


@pytest.mark.parametrize(
    "save, load",
    [
        (torch.save, lambda path: torch.load(path, map_location="cuda")),
        (
            lambda *given: torch.save(*given, _use_new_zipfile_serialization=False),
            lambda path: torch.load(path, map_location="cuda"),
        ),
        (safetensors.torch.save_file, lambda path: safetensors.torch.load_file(path, "cuda")),
        (safetensors.torch.save_file, sliced),
    ],
    ids=["zip", "legacy", "safetensors", "slices"],
)
def test_loading_charges_the_device_as_a_computed_run_does(here, save, load):
    saved = {"b": torch.randn(700, 900), "ids": torch.arange(100_000, dtype=torch.int32)}
    save({**saved, "a": torch.randn(3000, 1000).half(), "bias": torch.randn(9)}, "file")
    seen = []
    for no_compute in (False, True):
        with uncuda.activate("sim", no_compute=no_compute, quiet=True):
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
            loaded = load("file")
            peaks = torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()
            seen.append((peaks, list(loaded), loaded["ids"].tolist(), loaded["bias"].tolist()))
            assert not no_compute or values.is_unknown(loaded["b"])
            del loaded
    assert seen[0] == seen[1]
