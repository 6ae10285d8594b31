"""What a file is, as far as its name tells. The program may be about to write anything to it."""

from __future__ import annotations

import os
import re


def _suffixes(words: str) -> tuple[str, ...]:
    return tuple(f".{word}" for word in words.split())


#: The formats that hold a model, and little else.
MODELS = _suffixes(
    "safetensors pt pth ckpt bin gguf onnx onnx_data h5 msgpack ot tflite mlmodel nemo keras pt2"
)
_WEIGHTS = MODELS + _suffixes("distcp npy npz pkl pickle joblib hdf5 ptl pte pb")
_MEDIA = _suffixes("png jpg jpeg gif svg pdf webp wav mp3 flac mp4")
_PLAIN = _MEDIA + _suffixes(
    "txt log out err json jsonl csv tsv yaml yml toml md html xml jinja py pyc c cpp h cu o so "
    "lock incomplete metadata wandb prof"
)
_DATA = _suffixes("arrow parquet db sqlite sqlite3 mdb idx")
_COMPRESSED = re.compile(r"\.(gz|bz2|xz|zst|lz4)$")
_WEIGHTS_NAME = re.compile(r"ckpt|checkpoint|weights|model")
_NUMBERED_FOLDER = re.compile(r"(checkpoint|ckpt|(global_)?step|epoch|iter)[-_=]?\d+$")
#: What libraries write in the folder above a checkpoint's own.
POINTERS = re.compile(r"latest|last_checkpoint|model_index\.json|zero_to_\w+\.py")
#: What libraries write beside weights.
PARTS = re.compile(
    POINTERS.pattern + r"|((adapter|generation|model|tokenizer|(pre)?processor)_)?config\."
    r"|.*\.index\.|.*\.distcp$|.*-\d{5}-of-\d{5}|\.metadata$|meta_\d|readme\.md|tokenizer\."
    r"|special_tokens_map|added_tokens|chat_template|vocab\.|merges\.|trainer_state|training_args"
    r"|(optimizer|scheduler|scaler|sampler|rng_state|random_states|custom_checkpoint)(_\d+)?\."
)
# What a program's own code may write beside them.
_DESCRIPTIONS = re.compile(r"config|meta|state|args|params|last|best|ckpt|checkpoint|model")
_RECORDS = re.compile(r"result|metric|log|loss|\.(py|csv|png|lock)$")
_RESULTS = re.compile(
    r"(?!.*memory).*(result|metric|score|eval|trainer_state).*\.(jsonl?|[ct]sv|txt|ya?ml)$"
)
_LOGS = re.compile(r"log|tfevents|\.(out|err|[ct]sv|jsonl)$")
_CACHE_FOLDER = re.compile(r"/(__pycache__|torchinductor_[^/]*|\.triton|torch_extensions)/")
_CACHE_VARIABLES = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "TORCH_EXTENSIONS_DIR")


def _name(path: str) -> str:
    return _COMPRESSED.sub("", os.path.basename(path).lower())


def is_plain(path: str) -> bool:
    """Text, a picture, code and the like, which is no checkpoint whatever it holds."""
    name = _name(path)
    return os.path.splitext(name)[1] in _PLAIN or "tfevents" in name


def is_download(path: str) -> bool:
    """Part of a data set that is being prepared, and whose cache would be broken without it."""
    return os.path.dirname(path).endswith(".incomplete")


def is_temporary(path: str) -> bool:
    return bool(re.fullmatch(r"tmp\w{8}", os.path.basename(path)))


def is_media(path: str) -> bool:
    return _name(path).endswith(_MEDIA)


def is_data(path: str) -> bool:
    return _name(path).endswith(_DATA)


def is_weights(path: str) -> bool:
    name = _name(path)
    return name.endswith(_WEIGHTS) or bool(_WEIGHTS_NAME.search(name) and not is_plain(path))


def is_numbered_checkpoint(folder: str) -> bool:
    return bool(_NUMBERED_FOLDER.search(_name(folder)))


def may_describe_weights(path: str) -> bool:
    name = _name(path)
    return bool(PARTS.match(name) or (_DESCRIPTIONS.search(name) and not _RECORDS.search(name)))


def is_result(path: str) -> bool:
    return bool(_RESULTS.match(_name(path)))


def is_log(path: str) -> bool:
    return is_plain(path) and bool(_LOGS.search(_name(path)))


def is_in_compile_cache(path: str) -> bool:
    folders = filter(None, map(os.environ.get, _CACHE_VARIABLES))
    return bool(_CACHE_FOLDER.search(path)) or any(
        path.startswith(os.path.join(os.path.abspath(folder), "")) for folder in folders
    )
