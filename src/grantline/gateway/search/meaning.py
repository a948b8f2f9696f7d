"""A small sentence-embedding model. Only `prepare` ever dials, and a serving gateway never calls it."""

import os
from collections.abc import Callable
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from grantline.contract.errors import CallError

if TYPE_CHECKING:
    import numpy as np

SETTING = "GRANTLINE_SEARCH_MODEL"
REPOSITORY, REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
TOKENIZER, WEIGHTS = "tokenizer.json", "onnx/model_quantized.onnx"
_MAX_TOKENS = 128


class Encoder:
    def __init__(self, folder: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # by default it reports to its maker, from the moment it loads
        from onnxruntime import InferenceSession, SessionOptions
        from tokenizers import Tokenizer, Truncation

        options, tokenizer = SessionOptions(), Tokenizer.from_file(folder / TOKENIZER)
        options.intra_op_num_threads = 1  # the other cores are for calls
        tokenizer.padding, tokenizer.truncation = None, Truncation(_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._session = InferenceSession(folder / WEIGHTS, options, providers=["CPUExecutionProvider"])
        self.of_tool = lru_cache(maxsize=1 << 14)(self.vector)
        """Callers who may use the same tool share its vector."""

    def vector(self, text: str) -> "np.ndarray":
        """Of length 1. Texts go singly: a quantised model's answer depends on what else is in the batch."""
        import numpy as np

        ids = np.array([self._tokenizer.encode(text.encode(errors="replace").decode()).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {each.name: given[each.name] for each in self._session.get_inputs()})[0]
        mean: np.ndarray = states[0].mean(axis=0)
        mean /= np.linalg.norm(mean)
        return mean


def encoder() -> Encoder | None:
    """From what is on this machine. None if it is switched off; `CallError` says what is missing."""
    if (chosen := os.environ.get(SETTING)) == "off":
        return None
    if not _is_installed():
        raise _missing("Install the extra, as in `pip install 'grantline[search]'`, and run `grantline check`.")
    if folder := Path(chosen).expanduser() if chosen else _cached():
        return _loaded(folder)
    raise _missing(f"Run `grantline check` to fetch its model, or set {SETTING} to a folder that holds it.")


def prepare(announce: Callable[[str], object]) -> str | None:
    """Fetches the model if it is wanted and not here yet. Gives what is wrong, if anything."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # or it tells the hub which agent runs it
    try:
        if not os.environ.get(SETTING) and _is_installed() and not _cached():
            announce(f"Fetching {REPOSITORY} (23 MB) for tool search, once. {SETTING}=off does without.")
            _fetch()
        encoder()
    except CallError as error:
        return error.message
    return None


def _fetch() -> None:
    from huggingface_hub import hf_hub_download

    try:
        for name in (TOKENIZER, WEIGHTS):
            hf_hub_download(REPOSITORY, name, revision=REVISION, token=False)
    except Exception as error:  # the hub's own, its HTTP client's or the disk's
        mend = f"Try again, or set {SETTING} to a folder that holds it, or to `off`."
        raise _missing(f"Its model, {REPOSITORY}, could not be fetched ({type(error).__name__}). {mend}") from None


def _is_installed() -> bool:
    return all(map(find_spec, ("huggingface_hub", "onnxruntime", "tokenizers")))


def _cached() -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    tokenizer, weights = (try_to_load_from_cache(REPOSITORY, name, revision=REVISION) for name in (TOKENIZER, WEIGHTS))
    return Path(tokenizer).parent if isinstance(tokenizer, str) and isinstance(weights, str) else None


@lru_cache(maxsize=1)
def _loaded(folder: Path) -> Encoder:
    try:
        loaded = Encoder(folder)
        loaded.vector("a trial")
    except Exception as error:  # neither library has a base class for its errors
        problem = f"{folder} does not hold a usable {TOKENIZER} and {WEIGHTS} ({type(error).__name__})."
        raise _missing(problem) from None
    return loaded


def _missing(mend: str) -> CallError:
    return CallError("source_unavailable", f"Tool search goes by words alone, and finds less. {mend}")
