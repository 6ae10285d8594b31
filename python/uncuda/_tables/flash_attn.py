"""Our flash_attn, as the parts that must not import it know it."""

from pathlib import Path

#: The release of flash-attention whose interface we have.
VERSION = "2.8.4"
PACKAGE = "uncuda.ecosystem.flash_attn"
FOLDER = Path(__file__).parents[1] / "ecosystem" / "flash_attn"


def describe_missing(name: str) -> str:
    return (
        f"{name} is not in uncuda's flash_attn, which has the attention functions, bert_padding "
        "and layers.rotary. Use those, or the model's plain PyTorch code for this part."
    )
