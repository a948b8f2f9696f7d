"""An immutable inverted index of some documents, and its file in the cache."""

import os
import tempfile
from array import array
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import Any
from zlib import crc32

import msgspec
import numpy as np
from numpy.typing import NDArray

from grantline.connectors.docs.folder.document import Document

Array = NDArray[Any]
_TYPES = (np.int64, np.uint32, np.uint32, np.uint16, np.uint32)  # of terms, starts, passages, counts and lengths


@lru_cache(maxsize=1 << 18)
def term_id(term: str) -> int:
    return int.from_bytes(blake2b(term.encode(), digest_size=8).digest(), "little", signed=True)


class Segment:
    """Passages are numbered in the order of their documents. `terms[i]` is in `passages[starts[i] : starts[i + 1]]`."""

    def __init__(self, documents: list[Document], *arrays: Array) -> None:
        self.documents, self._arrays = documents, arrays
        self.terms, self.starts, self.passages, self.counts, self.lengths = arrays
        self.by_path = {document.path: document for document in documents}
        self.unreadable = [document for document in documents if document.problem]
        self._sizes = np.array([len(document.passages) for document in documents], np.intp)
        self.first_passages = np.cumsum(self._sizes) - self._sizes
        self.searchable = np.flatnonzero(self._sizes)
        self._scopes = {document.scope for document in documents}
        self._visible = lru_cache(maxsize=32)(self._within)

    @classmethod
    def empty(cls) -> "Segment":
        return cls([], *(np.array(each, kind) for each, kind in zip(([], [0], [], [], []), _TYPES, strict=True)))

    def visible(self, admits: Callable[[str | None], bool]) -> Array:
        """For each passage, whether its document's scope is admitted."""
        return self._visible(frozenset(filter(admits, self._scopes)))

    def _within(self, scopes: frozenset[str | None]) -> Array:
        return np.repeat(np.array([document.scope in scopes for document in self.documents], bool), self._sizes)

    def updated(self, dropped: set[str], added: Iterable[Document]) -> "Segment":
        """Only the added documents are split into terms; the others keep their postings."""
        stays = np.array([document.path not in dropped for document in self.documents], bool)
        documents = [document for document in self.documents if document.path not in dropped]
        kept = np.repeat(stays, self._sizes)
        new_terms, new_counts, widths, lengths = array("q"), array("H"), [], []
        for document in added:
            documents.append(document)
            for counted in document.terms():
                new_terms.extend(map(term_id, counted))
                new_counts.extend(counted.values())
                widths.append(len(counted))
                lengths.append(counted.total())
        old, numbers = kept[self.passages], np.cumsum(kept) - 1
        terms = np.concatenate([np.repeat(self.terms, np.diff(self.starts))[old], new_terms])
        passages = np.concatenate([numbers[self.passages[old]], np.repeat(np.arange(len(widths)) + kept.sum(), widths)])
        order = np.argsort(terms)
        terms = terms[order]
        starts = np.flatnonzero(np.diff(terms, prepend=terms[:1] - 1))
        counts = np.concatenate([self.counts[old], new_counts])[order]
        arrays = terms[starts], np.append(starts, len(terms)), passages[order], counts, [*self.lengths[kept], *lengths]
        return Segment(documents, *(np.asarray(each, kind) for each, kind in zip(arrays, _TYPES, strict=True)))

    def save(self, path: Path) -> None:
        """The index works without its cache, so a full or read-only disk is no error."""
        data = msgspec.msgpack.encode((self.documents, [each.data for each in self._arrays]))
        with suppress(OSError):
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(folder, path.name)
                draft.write_bytes(data + crc32(data).to_bytes(4))
                os.replace(draft, path)

    @classmethod
    def load(cls, path: Path) -> "Segment":
        with suppress(OSError, ValueError):
            data = memoryview(path.read_bytes())
            if crc32(data[:-4]).to_bytes(4) == data[-4:]:
                documents, arrays = msgspec.msgpack.decode(data[:-4], type=tuple[list[Document], list[bytes]])
                return cls(documents, *(np.frombuffer(each, kind) for each, kind in zip(arrays, _TYPES, strict=True)))
        return cls.empty()
