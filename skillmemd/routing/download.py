"""Fetching an embedding model from the Hugging Face hub. The daemon never calls this."""

from importlib.util import find_spec
from pathlib import Path

from skillmemd.atomic import private_dir
from skillmemd.errors import MissingExtra, SkillmemError
from skillmemd.paths import Paths
from skillmemd.routing.models import NETWORKS, TOKENIZER, is_hub_name, model_folder, network_file

#: The default model's commit, so that a later upload cannot change what users run.
REVISIONS = {"Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9"}


def model_ready(paths: Paths, name: str) -> bool:
    """Whether there is nothing to download."""
    return not name or network_file(model_folder(paths, name)) is not None


def download_model(paths: Paths, name: str, *, replace: bool = False) -> Path:
    """Fetch a model unless it is there, with a progress bar on a terminal; give its folder."""
    if not name:
        raise SkillmemError(
            f'routing.model is "" in {paths.config}, which means words only. Name a model there.'
        )
    if not all(map(find_spec, ("huggingface_hub", "onnxruntime", "tokenizers"))):
        raise MissingExtra("semantic")
    folder = model_folder(paths, name)
    if is_hub_name(paths, name):
        if replace or network_file(folder) is None:
            _fetch(name, folder, replace)
    elif network_file(folder) is None:
        raise SkillmemError(
            f"routing.model names the folder {folder}, which needs {TOKENIZER} and "
            f"{NETWORKS[0]} or {NETWORKS[-1]}. Put them there, or name a model of the hub."
        )
    return folder


def _fetch(name: str, folder: Path, replace: bool) -> None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    # The hub's client moves a file into place only when it is whole.
    def fetch(file: str) -> bool:
        try:
            hf_hub_download(
                name,
                file,
                revision=REVISIONS.get(name),
                # The default model is public. One that the user named may need their saved token.
                token=False if name in REVISIONS else None,
                local_dir=private_dir(folder),
                force_download=replace,
            )
        except LocalEntryNotFoundError:
            raise
        except EntryNotFoundError:
            return False
        return True

    try:
        whole = fetch(TOKENIZER) and any(map(fetch, NETWORKS))
    # Its errors come from whichever HTTP library this version uses, with no common base.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise SkillmemError(
            f"Cannot download {name}: {cause} Check the name and the network, and run "
            "`skillmemctl index --download` again; or set routing.model to a folder with the model."
        ) from None
    if not whole:
        raise SkillmemError(
            f"{name} has no {TOKENIZER} or no ONNX file. Set routing.model to a sentence "
            "embedding model that was exported to ONNX."
        )
