"""A run without computing fetches no weights, and uploads nothing."""

import gc
import hashlib
import http.server
import json
import os
import re
import shutil
import threading
from pathlib import Path

import fsspec
import huggingface_hub
import pytest
import safetensors.torch
import torch
import transformers

import uncuda
from uncuda._torch import values

COMMIT = "a" * 40
SIZES = {"vocab_size": 4000, "hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 1}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 4}


class Hub(http.server.BaseHTTPRequestHandler):
    """Serves each folder of `server.root` as a repository of the user "me"."""

    def log_message(self, *args):
        pass

    def answer(self, status, content=b"", **headers):
        self.send_response(status)
        headers = {"Content_Length": len(content), "X_Repo_Commit": COMMIT, **headers}
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.server.sent += len(content)
            self.wfile.write(content)

    def do_GET(self):
        name, rest = re.search(r"/me/([^/?]+)([^?]*)|$", self.path).groups("nothing")
        folder = self.server.root / name
        if not folder.is_dir():
            return self.answer(404, X_Error_Code="RepoNotFound")
        if self.path.startswith("/api/"):
            files = [{"rfilename": path.name} for path in folder.iterdir()]
            tree = [
                {"type": "file", "path": path.name, "size": path.stat().st_size, "oid": COMMIT}
                for path in folder.iterdir()
            ]
            about = tree if "/tree" in rest else {"id": name, "sha": COMMIT, "siblings": files}
            return self.answer(200, json.dumps(about).encode())
        path = folder / rest.rpartition("/")[2]
        if not path.is_file():
            return self.answer(404, X_Error_Code="EntryNotFound")
        content = path.read_bytes()
        if part := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            whole = f"bytes {part[1]}-{part[2]}/{len(content)}"
            return self.answer(206, content[int(part[1]) : int(part[2]) + 1], Content_Range=whole)
        self.answer(200, content, ETag=hashlib.sha256(content).hexdigest())

    do_HEAD = do_GET

    def do_POST(self):
        self.server.changes.append(self.path)
        self.answer(400)

    do_PUT = do_DELETE = do_POST


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    tied = transformers.LlamaConfig(**SIZES, **HEADS, tie_word_embeddings=True)
    experts = transformers.MixtralConfig(**SIZES, **HEADS, num_local_experts=2)
    transformers.LlamaForCausalLM(tied).bfloat16().save_pretrained(root / "tied")
    transformers.MixtralForCausalLM(experts).save_pretrained(root / "moe", max_shard_size="5MB")
    return root


@pytest.fixture
def hub(models, tmp_path, monkeypatch):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.root, server.sent, server.changes = models, 0, []
    server.url = url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", url)
    monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", url)
    monkeypatch.setattr(transformers.utils.hub, "_hf_api", None, raising=False)
    # Threads would allocate in any order.
    monkeypatch.setenv("HF_DEACTIVATE_ASYNC_LOAD", "1")
    monkeypatch.chdir(tmp_path)
    yield server
    server.shutdown()
    server.server_close()


def sizing():
    return uncuda.activate(no_compute=True, quiet=True)


def loading(kind, name, no_compute, **options):
    with uncuda.activate("sim", no_compute=no_compute, quiet=True):
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        model, info = kind.from_pretrained(name, output_loading_info=True, **options)
        peaks = torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()
        return peaks, model.dtype, info


@pytest.mark.parametrize(
    "name, kind, options",
    [
        ("tied", "AutoModelForCausalLM", {"device_map": "auto"}),
        ("tied", "AutoModelForSequenceClassification", {"device_map": 0, "dtype": torch.float32}),
        ("moe", "AutoModelForCausalLM", {"device_map": "cuda", "dtype": torch.float16}),
    ],
)
def test_from_pretrained_needs_no_weights(models, hub, name, kind, options):
    kind = getattr(transformers, kind)
    os.mkdir("bare")
    shutil.copy(models / name / "config.json", "bare")
    computed = loading(kind, models / name, False, **options)
    for source in (models / name, "bare", f"me/{name}"):
        assert loading(kind, source, True, **options) == computed, source
    assert os.listdir("bare") == ["config.json"]
    assert hub.sent < 400_000 and not list(Path("cache").rglob("*.safetensors"))


def test_downloads_give_stand_ins(hub):
    with sizing():
        snapshot = huggingface_hub.snapshot_download("me/tied")
        assert {"config.json", "model.safetensors"} <= set(os.listdir(snapshot))
        huggingface_hub.hf_hub_download("me/tied", "model.safetensors", local_dir="local")
        for folder in (snapshot, "local"):
            loaded = safetensors.torch.load_file(f"{folder}/model.safetensors")
            assert values.is_unknown(loaded["model.norm.weight"])
    assert hub.sent < 200_000 and not list(Path().rglob("*.safetensors"))


@pytest.mark.parametrize("is_zip", [True, False])
def test_torch_hub_fetches_only_the_shapes(models, hub, is_zip):
    (models / "vision").mkdir(exist_ok=True)
    saved = {"weight": torch.ones(2000, 1000), "bias": torch.ones(3)}
    torch.save(saved, models / "vision/net.pth", _use_new_zipfile_serialization=is_zip)
    with sizing():
        loaded = torch.hub.load_state_dict_from_url(f"{hub.url}/me/vision/net.pth", "cache")
        assert loaded["weight"].shape == (2000, 1000) and values.is_unknown(loaded["bias"])
    assert hub.sent < 400_000 and not list(Path().rglob("*.pth"))


def test_trainer_keeps_checkpoints_and_uploads_nothing(models, hub):
    for folder in ("out", "out/checkpoint-1", "out/checkpoint-90"):
        shutil.copytree(models / "moe", folder)

    def files():
        return {path: path.is_file() and path.read_bytes() for path in Path("out").rglob("*")}

    before = files()
    with sizing():
        arguments = transformers.TrainingArguments(
            "out", max_steps=3, save_steps=1, save_total_limit=1, hub_model_id="me/new"
        )
        arguments.push_to_hub = True
        model = transformers.AutoModelForCausalLM.from_pretrained(models / "tied")
        data = [dict.fromkeys(("input_ids", "labels"), torch.arange(8))] * 8
        trainer = transformers.Trainer(model, arguments, train_dataset=data)
        trainer.train()
        trainer.push_to_hub()
        model.push_to_hub("another")
        assert transformers.AutoModel.from_pretrained("out").config.model_type == "llama"
    assert files() == before and hub.changes == []


def test_nothing_reaches_a_remote_store():
    class Store(fsspec.AbstractFileSystem):
        protocol = "store"

        def pipe_file(self, path, value, **options):
            sent.append(path)

    sent = []
    with sizing():
        for name in ("last.ckpt", "metrics.csv"):
            Store().pipe(name, b"content")
    Store().pipe("later.ckpt", b"content")
    assert sent == ["metrics.csv", "later.ckpt"]
