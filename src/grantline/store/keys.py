"""The store's keys, and what is derived from them for each purpose.

The operator holds the newest key. The older ones are kept in the store, sealed under it, as a ring.
"""

import os
import secrets
import tempfile
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec

from grantline.config.saving import replace_file, sync_folder
from grantline.config.settings import Reference
from grantline.contract.errors import CallError
from grantline.guards.credentials import Credentials
from grantline.store.engine import StoreError, Transaction

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

T = TypeVar("T")
Hasher = Callable[[bytes], bytes]

STAMP_SQL = "(SELECT substr(ring, 1, 32) FROM keys WHERE project = ?)"
"""Changes whenever the ring does."""
_SALT_BYTES = 24
_MIN_LENGTH = 32


class Key:
    def __init__(self, text: str) -> None:
        self._text = text
        self.link = self.hasher("ledger")
        self._message_key = self.hasher("seal", 32)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Key) and secrets.compare_digest(self.link(b""), other.link(b""))

    def hasher(self, purpose: str, size: int = 16) -> Hasher:
        """A keyed hash. BLAKE2b takes a key directly, at a third of HMAC's cost."""
        derived = blake2b(self._text.encode(), person=purpose.encode(), digest_size=32).digest()
        keyed = blake2b(key=derived, digest_size=size)

        def digest(data: bytes) -> bytes:
            state = keyed.copy()
            state.update(data)
            return state.digest()

        return digest

    def seal(self, plain: bytes, binding: bytes) -> bytes:
        salt = os.urandom(_SALT_BYTES)
        return salt + self._cipher(salt).encrypt(salt[:12], plain, binding)

    def unseal(self, sealed: bytes, binding: bytes) -> bytes | None:
        from cryptography.exceptions import InvalidTag

        salt = sealed[:_SALT_BYTES]
        try:
            return self._cipher(salt).decrypt(salt[:12], sealed[_SALT_BYTES:], binding)
        except (InvalidTag, ValueError):
            return None

    def _cipher(self, salt: bytes) -> "AESGCM":
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        return AESGCM(self._message_key(salt))  # a key per message, so there is no limit on their number


@dataclass(frozen=True)
class Ring:
    """Each key with the number of the first record that it links, oldest first."""

    keys: tuple[tuple[int, Key], ...]
    stamp: str | None = None

    @property
    def newest(self) -> Key:
        return self.keys[-1][1]

    def then(self, key: Key, first_seq: int) -> "Ring":
        return Ring((*self.keys, (first_seq, key)))

    def save(self, transaction: Transaction, project: str) -> None:
        # The newest is not written, so a ring that was never rotated needs no cipher, which is slow to import.
        older = msgspec.json.encode([(first, key._text) for first, key in self.keys[:-1]])
        salt, first = secrets.token_hex(16), self.keys[-1][0]
        sealed = b64encode(self.newest.seal(older, b"ring")).decode() if self.keys[:-1] else ""
        body = f"{salt} {first} {sealed}"
        transaction.execute("DELETE FROM keys WHERE project = ?", (project,))
        transaction.execute("INSERT INTO keys VALUES (?, ?)", (project, f"{body} {_proof(self.newest, project, body)}"))

    @classmethod
    def load(cls, transaction: Transaction, project: str, held: Sequence[Key]) -> "Ring | None":
        if (row := transaction.row("SELECT ring FROM keys WHERE project = ?", (project,))) is None:
            return None
        body, _, proof = str(row[0]).rpartition(" ")
        newest = next((key for key in held if _proof(key, project, body) == proof), None)
        if newest is None:
            raise StoreError(
                "The key is not this store's current key. Put that one in the key file, on a line of its own."
            )
        salt, first, sealed = body.split(" ")
        older = msgspec.json.decode(newest.unseal(b64decode(sealed), b"ring") or b"") if sealed else []
        return cls((*((seq, Key(text)) for seq, text in older), (int(first), newest)), salt)


def _proof(key: Key, project: str, body: str) -> str:
    return key.hasher("ring")(msgspec.json.encode([project, body])).hex()


class Keys:
    def __init__(self, reference: Reference, project: str) -> None:
        self._reference, self._project = reference, project
        self.ring = Ring(((0, self.held()[-1]),))

    def held(self) -> list[Key]:
        """The operator's keys, a line each. There are two while a new one is on its way to every replica."""
        try:
            lines = Credentials([]).read(self._reference).reveal().splitlines()
        except CallError as error:
            raise StoreError(error.message) from None
        if keys := [Key(line.strip()) for line in lines if len(line.strip()) >= _MIN_LENGTH]:
            return keys
        place = self._reference.file or self._reference.env
        raise StoreError(f"The key {place} is under {_MIN_LENGTH} characters. Restore it, or make a longer one.")

    def open(self, transaction: Transaction) -> None:
        if Ring.load(transaction, self._project, self.held()) is None:
            self.ring.save(transaction, self._project)
        self.ring = self.stored(transaction)

    def stored(self, transaction: Transaction) -> Ring:
        if ring := Ring.load(transaction, self._project, [self.ring.newest, *self.held()]):
            return ring
        raise StoreError("The store has lost its keys.")

    def follow(self, transaction: Transaction) -> None:
        """Takes up a rotation that another process made."""
        ring = self.stored(transaction)
        if ring.keys[0] != self.ring.keys[0]:
            raise StoreError("The store was replaced while in use. Restart the gateway.")
        self.ring = ring

    def hasher(self, purpose: str, size: int = 16) -> Hasher:
        """For values that are looked up or compared, so it stays the same through every rotation."""
        return self.ring.keys[0][1].hasher(purpose, size)

    def seal(self, plain: bytes, binding: bytes) -> bytes:
        """Encrypts and signs. It opens only with the same `binding`."""
        return self.ring.newest.seal(plain, binding)

    def unseal(self, sealed: bytes, binding: bytes) -> bytes:
        """Raises ValueError for anything but what `seal` gave for this binding."""
        for key in self._newest_first():
            if (plain := key.unseal(sealed, binding)) is not None:
                return plain
        raise ValueError("not sealed with this key")

    def seal_value(self, value: object, binding: bytes) -> str:
        """As text for a column."""
        return b64encode(self.seal(msgspec.json.encode(value), binding)).decode()

    def unseal_value(self, stored: str, binding: bytes, shape: type[T]) -> T:
        """Raises ValueError, as `unseal` does."""
        return msgspec.json.decode(self.unseal(b64decode(stored), binding), type=shape)

    def _newest_first(self) -> Iterator[Key]:
        yield from (key for _, key in reversed(self.ring.keys))
        with suppress(StoreError):  # another replica may have seen a rotation first
            yield from self.held()


def create_key(path: Path) -> None:
    """Of several processes that start together, the first one's key wins, whole."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(secrets.token_hex(32) + "\n")
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)


def add_key(path: Path) -> None:
    replace_file(path, f"{path.read_text().strip()}\n{secrets.token_hex(32)}\n", 0o600)
    sync_folder(path.parent)
