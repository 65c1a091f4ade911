"""Where an embedding model's files are."""

import os
import re
from pathlib import Path

from skillmemd.paths import Paths, expand

TOKENIZER = "tokenizer.json"
#: In order of preference: 8-bit weights are a quarter of the size, and faster.
NETWORKS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")


def is_hub_name(paths: Paths, name: str) -> bool:
    shaped = re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name, re.ASCII)
    return bool(shaped) and not os.path.isdir(paths.config.parent / name)


def model_folder(paths: Paths, name: str) -> Path:
    """The folder that `[routing] model` names, or where its download goes."""
    if is_hub_name(paths, name):
        return paths.data / "models" / name.replace("/", "--")
    return paths.config.parent / expand(name, paths.home)


def network_file(folder: Path) -> Path | None:
    """The ONNX file, if the folder holds a whole model."""
    if not os.path.isfile(folder / TOKENIZER):
        return None
    return next((folder / name for name in NETWORKS if os.path.isfile(folder / name)), None)
