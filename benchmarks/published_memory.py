"""Compares `--no-compute` with the memory that three projects measured on real cards.

    python benchmarks/published_memory.py PROJECT CLONE [WORD]

Each program is taken from the clone's history, and runs unedited on made-up text, tokenizers and
checkpoints, so nothing is downloaded. WORD keeps only the rows whose names contain it.
docs/reference/accuracy.md lists the packages that each project needs.
"""

from __future__ import annotations

import argparse
import base64
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

#: A name, the published figure, and a function that measures ours.
Rows = Iterator[tuple[str, float, Callable[[], float]]]

# Takes the place of tiktoken, which would download GPT-2's vocabulary.
WORD_TOKENIZER = """
class get_encoding:
    def __init__(self, name): pass
    def encode(self, text, **options): return [1] * len(text.split())
    def decode(self, tokens): return "word " * len(tokens)
"""
# The weights are holes in the file. The tokenizer makes one token of each word.
LITGPT_CHECKPOINT = """
import sys, pathlib, litgpt, tokenizers, torch

folder = pathlib.Path(sys.argv[1])
folder.mkdir(parents=True)
config = litgpt.Config.from_name(folder.name)
litgpt.utils.save_config(config, folder)
with torch.device("meta"):
    shapes = litgpt.GPT(config).bfloat16().state_dict()
weights = {name: torch.empty_like(x, device="cpu") for name, x in shapes.items()}
with torch.serialization.skip_data():
    torch.save(weights, folder / "lit_model.pth")
words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"<s>": 0, "</s>": 1, "?": 2}, "?"))
words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
words.save(str(folder / "tokenizer.json"))
special = '{"bos_token": "<s>", "eos_token": "</s>", "tokenizer_class": "Words"}'
(folder / "tokenizer_config.json").write_text(special)
"""
LITGPT_GENERATION = {
    "--precision 32-true": 28.95,
    "--precision bf16-true": 14.50,
    "--precision bf16-true --quantize bnb.nf4": 5.72,
    "--precision bf16-true --quantize bnb.nf4-dq": 5.38,
    "--precision 16-true --quantize bnb.int8": 8.70,
}
LITGPT_FINE_TUNING = {
    "falcon-7b/lora": 16.69,
    "gemma-2b/lora": 12.62,
    "llama-2-7b/lora": 19.77,
    "llama-3-8b/lora": 19.73,
    "llama-3.2-1B/lora": 4.49,
    "llama-3.2-3B/lora": 9.67,
    "mistral-7b/lora": 20.66,
    "phi-2/lora": 13.98,
    "stablelm-base-alpha-3b/lora": 8.58,
    "tiny-llama/lora": 13.50,
    "tiny-llama/full": 14.10,
    "llama-3.2-1B/full": 8.70,
    "llama-3.2-1B/qlora": 5.53,
    "llama-2-7b/qlora": 13.68,
}


def python(folder: Path, *words: str) -> str:
    """Runs Python in the folder, and returns all that it printed."""
    result = subprocess.run(
        [sys.executable, *words],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if result.returncode != 0:
        sys.exit(f"{result.stdout[-3000:]}\nfailed: python {' '.join(words)}")
    return result.stdout


def size(folder: Path, command: str) -> str:
    return python(folder, "-m", "uncuda", "run", "--no-compute", *command.split())


def figures(pattern: str, output: str) -> list[float]:
    return [float(found) for found in re.findall(pattern, output)]


def llms_from_scratch(root: Path) -> Rows:
    """GiB at the end of the first epoch, from the README beside the programs."""
    folder = root / "ch05/10_llm-training-speed"
    (folder / "tiktoken.py").write_text(WORD_TOKENIZER)
    (folder / "middlemarch.txt").write_text("word " * 460_000)  # 50 batches of 8.
    # The README's steps 7 to 9 lead up to the second program, and have no files of their own.
    step_9 = (folder / "01_opt_single_gpu.py").read_text().replace('_size": 32,', '_size": 8,')
    step_8 = step_9.replace("50304", "50257")
    step_7 = step_8.replace("model = torch.compile(model)", "")
    for number, source in ((7, step_7), (8, step_8), (9, step_9)):
        (folder / f"step_{number}.py").write_text(source)

    def measure(command: str, counter: str) -> float:
        output = size(folder, f"--gpu a100-80 --steps 51 {command}")
        return figures(rf"{counter} memory: ([\d.]+)", output)[0]

    for command, counter, published in (
        ("00_orig.py", "Reserved", 26.2617),
        ("00_orig.py", "Allocated", 2.5069),
        ("01_opt_single_gpu.py", "Reserved", 22.5078),
        ("--ranks 4 02_opt_multi_gpu_ddp.py", "Reserved", 22.7969),
        ("step_7.py", "Reserved", 5.9004),
        ("step_8.py", "Reserved", 6.1875),
        ("step_9.py", "Reserved", 5.8906),
    ):
        yield f"{command}, {counter.lower()}", published, partial(measure, command, counter)


def torchtitan(root: Path) -> Rows:
    """GiB reserved, from benchmarks/llama3_h100_202412."""
    (root / "text").mkdir()
    (root / "text/data.json").write_text(json.dumps([{"text": "word " * 4000}] * 256))
    # With its 256 special tokens, this has the size of Llama 3's vocabulary.
    tokens = (token for n in (1, 2, 3) for token in itertools.product(range(256), repeat=n))
    with (root / "tokenizer.model").open("w") as file:
        for rank, token in enumerate(itertools.islice(tokens, 128_000)):
            print(base64.b64encode(bytes(token)).decode(), rank, file=file)

    def measure(ranks: int) -> float:
        # The published torch preferred the flash kernel, whose result the checkpointing keeps.
        output = size(
            root,
            f"--gpu h100 --gpu-memory 95GiB --ranks {ranks} --steps 3 "
            "env TORCH_CUDNN_SDPA_DEPRIORITIZED=1 CONFIG_FILE=train_configs/llama3_8b.toml "
            "bash run_llama_train.sh "
            "--training.batch_size 2 --metrics.log_freq 1 --training.dataset c4_test "
            "--training.dataset_path text --model.tokenizer_path tokenizer.model",
        )
        return max(figures(r"memory: +([\d.]+)GiB", output))

    yield "8 GPUs", 82.4, partial(measure, 8)
    yield "128 GPUs", 67.0, partial(measure, 128)


def litgpt(root: Path) -> Rows:
    """Peak GB allocated, from tutorials/quantize.md and config_hub/finetune/README.md."""
    sample = {"instruction": "word", "output": "word " * 600}
    (root / "samples.json").write_text(json.dumps([sample] * 200))

    def measure(checkpoint: str, card: str, command: str) -> float:
        if not (root / checkpoint).exists():
            python(root, "-c", LITGPT_CHECKPOINT, checkpoint)
        size(root, f"{card} --steps 2 --report report.json -m litgpt {command}")
        devices = json.loads((root / "report.json").read_text())["devices"]
        return float(max(device["peak_allocated_bytes"] for device in devices) / 1e9)

    falcon = "checkpoints/tiiuae/falcon-7b"
    for options, published in LITGPT_GENERATION.items():
        command = f"generate {falcon} --max_new_tokens 256 {options}"
        yield f"generate {options}", published, partial(measure, falcon, "--gpu a100-40", command)
    # The A10G has the capability of this card.
    card = "--gpu rtx3060 --gpu-memory 24GiB"
    for name, published in LITGPT_FINE_TUNING.items():
        config = f"config_hub/finetune/{name}.yaml"
        checkpoint = re.findall(r"(?m)^checkpoint_dir: (\S+)", (root / config).read_text())[0]
        command = (
            f"finetune_{'full' if name.endswith('full') else 'lora'} --config {config} "
            "--data JSON --data.json_path samples.json --data.val_split_fraction 0.1"
        )
        yield name, published, partial(measure, checkpoint, card, command)


#: The commit, the paths that are taken from it, and the rows.
PROJECTS: dict[str, tuple[str, str, Callable[[Path], Rows]]] = {
    "LLMs-from-scratch": ("28c65cd", "ch05/10_llm-training-speed/*.py", llms_from_scratch),
    "torchtitan": ("9dec370", "torchtitan train.py train_configs run_llama_train.sh", torchtitan),
    "litgpt": ("00af8b0", "litgpt config_hub", litgpt),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("project", choices=PROJECTS)
    parser.add_argument("clone", type=Path, help="a clone of that project, with its history")
    parser.add_argument("word", nargs="?", default="", help="keep the rows that contain it")
    args = parser.parse_args()
    commit, paths, rows_of = PROJECTS[args.project]
    archive = subprocess.run(
        ["git", "-C", args.clone, "archive", commit, *paths.split()],
        stdout=subprocess.PIPE,
        check=False,
    )
    if archive.returncode != 0:
        parser.error(f"cannot read commit {commit} of {args.project} from {args.clone}")
    # torchtitan's script finds torchrun by it.
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "x", "-C", folder], input=archive.stdout, check=True)
        rows = [row for row in rows_of(Path(folder)) if args.word in row[0]]
        if not rows:
            parser.error(f"no row contains {args.word!r}")
        print("row\tpublished\tours\tdifference")
        for name, published, measure in rows:
            ours = measure()
            print(f"{name}\t{published}\t{ours:.4f}\t{ours / published - 1:+.2%}", flush=True)


if __name__ == "__main__":
    main()
