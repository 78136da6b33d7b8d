"""Loads a Hugging Face model for inference. torch and transformers are imported only when one is loaded."""

from __future__ import annotations

import hashlib
import os
import shlex
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from judge._core import Stopped, log, missing_extra

T = TypeVar("T")
_SETTING_THREADS = threading.Lock()
_MODEL_FILES = (".safetensors", ".bin", ".json", ".model", ".txt")
"""Its weights, its settings and its tokenizer."""

RELATIVE_WINDOW = 2048
"""The cap for relative positions (T5), which have no limit of their own: attention is quadratic."""


@dataclass(frozen=True, slots=True)
class Loaded:
    """A model in evaluation mode on its device, with its tokenizer."""

    model: Any
    tokenizer: Any
    window: int
    """The most tokens that it takes at once."""
    revision: str | None
    """The hub commit, where it is known."""


def require(purpose: str) -> None:
    """Raises InputError unless the `local` extra is installed. Imports nothing."""
    if not all(map(find_spec, ("torch", "transformers"))):
        raise missing_extra("local", purpose)


def load(hub_id: str, architecture: Callable[[Any], str], cpu_dtype: str = "float32") -> Loaded:
    """Loads a hub id or a folder, never with remote code. Raises Stopped if it cannot.

    `architecture` is given the model's config, and names the transformers class to load it with. On most CPUs, a
    `cpu_dtype` of half precision is emulated, slowly.
    """
    return load_with(
        hub_id, lambda transformers, source: _load(transformers, source, architecture, cpu_dtype)
    )


def load_with(hub_id: str, loader: Callable[[Any, str], Loaded]) -> Loaded:
    """As `load`, for a layout of its own. `loader` is given the transformers module and the id or folder."""
    source = os.path.expanduser(hub_id)
    is_folder = os.path.isabs(source) or source.startswith(".") or os.path.isdir(source)
    log.info("Loading %s (a hub model is downloaded on first use).", hub_id)
    try:
        if is_folder and not os.path.isdir(source):
            raise FileNotFoundError("there is no such folder")
        return loader(_quiet_transformers(), source)
    except Exception as error:  # the hub, the tokenizers and each architecture raise their own kinds
        cause = str(error).strip().partition("\n")[0][:300] or type(error).__name__
        advice = (
            f"To fill that folder with a hub model, run: hf download HUB_ID --local-dir {shlex.quote(source)}"
            if is_folder
            else "Check its name and the network (a gated model needs HF_TOKEN), or name a folder that holds a "
            f"copy. To make one, run: hf download {shlex.quote(source)} --local-dir FOLDER"
        )
        raise Stopped(
            f"Cannot load the model {hub_id}: {cause.rstrip('.')}. Code in a model's files is never run. {advice}"
        ) from error


def weights_digest(hub_id: str) -> str | None:
    """Of the files in a model's folder; None for a hub id."""
    folder = Path(hub_id).expanduser()
    try:
        files = sorted(file for file in folder.iterdir() if file.is_file() and file.suffix in _MODEL_FILES)
        states = ((file, file.stat()) for file in files)
        digests = [
            _file_digest(file.resolve(), (s.st_size, s.st_mtime_ns, s.st_ctime_ns)) for file, s in states
        ]
    except OSError:
        return None
    return hashlib.sha256("".join(digests).encode()).hexdigest()[:16]


@lru_cache(maxsize=256)
def _file_digest(file: Path, version: tuple[int, ...]) -> str:
    with file.open("rb") as data:
        return hashlib.file_digest(data, "sha256").hexdigest()


def in_daemon(work: Callable[[], T]) -> Future[T]:
    """For loading a model. Unlike an executor's thread, a daemon does not make Ctrl-C wait for a download."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()  # one caller's cancellation must not reach the others

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="judge-load", daemon=True).start()
    return outcome


def cores() -> int:
    """How many threads torch would spread its work over. It heeds `OMP_NUM_THREADS`."""
    import torch

    with _SETTING_THREADS:
        return int(_in_new_thread(torch.get_num_threads))


def keep_to_one_core() -> None:
    """Makes torch work in the calling thread alone. Its own threads spin while they wait for one another, which on a
    busy machine takes several times the CPU."""
    import torch

    with _SETTING_THREADS:
        others = _in_new_thread(torch.get_num_threads)
        torch.get_num_threads()  # a thread takes the process's setting at its first call, so that comes first
        torch.set_num_threads(1)
        _in_new_thread(lambda: torch.set_num_threads(others))  # the process's setting was changed too


def _in_new_thread(work: Callable[[], T]) -> T:
    return in_daemon(work).result()


def plain(text: str, tokenizer: Any) -> str:
    """Judged text must not pass for the model's own separators, and a tokenizer refuses lone surrogates."""
    text = text.encode("utf-8", "replace").decode()
    for special in tokenizer.all_special_tokens:
        text = text.replace(special, f"{special[0]} {special[1:]}")
    return text


def device() -> str:
    """A GPU if there is one."""
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def revision(file: Path) -> str | None:
    """The hub commit of a downloaded file."""
    return file.parent.name if file.parent.parent.name == "snapshots" else None


def _load(transformers: Any, source: str, architecture: Callable[[Any], str], cpu_dtype: str) -> Loaded:
    config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    where = device()
    model, report = getattr(transformers, architecture(config)).from_pretrained(
        source,
        trust_remote_code=False,
        dtype={"cuda": "auto", "cpu": cpu_dtype}.get(where, "float32"),
        output_loading_info=True,
    )
    if report["missing_keys"]:  # transformers fills them at random, and would only have logged it
        raise ValueError(
            f"it has no weights for {min(report['missing_keys'])}, so it is made for another task"
        )
    file = Path(transformers.utils.cached_file(source, "config.json", local_files_only=True))
    return Loaded(model.to(where).eval(), tokenizer, _window(config, tokenizer), revision(file))


def _quiet_transformers() -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault(
        "DISABLE_SAFETENSORS_CONVERSION", "1"
    )  # else it asks the hub to convert old weights
    import transformers

    if "TRANSFORMERS_VERBOSITY" not in os.environ:
        transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def _window(config: Any, tokenizer: Any) -> int:
    if hasattr(config, "relative_attention_num_buckets") and config.is_encoder_decoder:
        return RELATIVE_WINDOW
    limits = (getattr(config.get_text_config(), "max_position_embeddings", None), tokenizer.model_max_length)
    return int(min(limit for limit in limits if limit))
