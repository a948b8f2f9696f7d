"""Leases: expiring grants that only ever narrow what their principal may do."""

import secrets
import time
from collections.abc import Iterable
from fnmatch import fnmatchcase
from operator import attrgetter
from typing import Annotated

from msgspec import Meta, Struct

from grantline.contract.capability import Risk
from grantline.contract.errors import CallError

TOKEN_PREFIX = "glt_"
DEFAULT_TTL = 8 * 3600
MAX_TTL = 10 * 366 * 86400
MAX_DEPTH = 16

Names = Annotated[tuple[Annotated[str, Meta(max_length=200)], ...], Meta(max_length=200)]
Count = Annotated[int, Meta(ge=0, le=2**62)]


def matches(globs: Iterable[str] | None, *spellings: str) -> bool:
    """None sets no limit, and an empty list allows nothing."""
    return globs is None or any(fnmatchcase(name, glob) for glob in globs for name in spellings)


class Terms(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, cache_hash=True):
    """What one lease asks for. None sets no limit."""

    environments: Names | None = None
    resources: Names | None = None
    capabilities: Names | None = None
    max_risk: Risk | None = None
    max_calls: Count | None = None
    max_writes: Count | None = None
    max_bytes: Count | None = None
    max_cost: Annotated[float, Meta(ge=0, le=1e12)] | None = None
    calls_per_minute: Annotated[int, Meta(ge=1, le=10**7)] | None = None

    @property
    def metered(self) -> bool:
        return _budgets(self) != _UNLIMITED

    @property
    def reach(self) -> str:
        named = {term: getattr(self, term) for term in ("environments", "resources", "capabilities")}
        words = [f"{term} {list(names)}" for term, names in named.items() if names is not None]
        return ", ".join(words + ([f"risk {self.max_risk}"] if self.max_risk else []))

    def wider_than(self, parent: "Terms") -> str | None:
        """The first term that asks for more than `parent` holds."""
        for term in ("environments", "resources", "capabilities"):
            held = getattr(parent, term)
            if not all(matches(held, name, name.replace(".", "_")) for name in getattr(self, term) or ()):
                return term
        for term in ("max_risk", *_BUDGETS):
            asked, held = getattr(self, term), getattr(parent, term)
            if asked is not None and held is not None and asked > held:
                return term
        return None


_BUDGETS = ("max_calls", "max_writes", "max_bytes", "max_cost", "calls_per_minute")
_budgets, _UNLIMITED = attrgetter(*_BUDGETS), (None,) * len(_BUDGETS)


class Subject(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """Whom a lease acts for. Their roles are worked out at each call, from the configuration as it then stands."""

    user: str
    issuer: str | None = None
    """If an identity provider vouched for them: which, and what it said."""
    groups: tuple[str, ...] = ()
    departments: tuple[str, ...] = ()
    organisation: str | None = None


class Link(Struct, frozen=True):
    lease: str
    terms: Terms


class Lease(Struct, frozen=True, kw_only=True):
    subject: Subject
    chain: tuple[Link, ...]
    """Its ancestors' terms, then its own. A call must fit all of them, so a child cannot be wider."""
    issued_at: float
    expires_at: float
    label: str | None = None
    metered: bool = False
    """Whether any link has a budget."""

    @property
    def id(self) -> str:
        return self.chain[-1].lease

    @property
    def parent(self) -> str | None:
        return self.chain[-2].lease if len(self.chain) > 1 else None

    @classmethod
    def root(cls, subject: Subject, terms: Terms, ttl: float, label: str | None = None) -> "Lease":
        now = time.time()
        link = Link(f"lease_{secrets.token_hex(8)}", terms)
        ends = now + min(ttl, MAX_TTL)
        return cls(subject=subject, chain=(link,), issued_at=now, expires_at=ends, label=label, metered=terms.metered)

    def child(self, terms: Terms, ttl: float, label: str | None = None) -> "Lease":
        if len(self.chain) >= MAX_DEPTH:
            raise CallError("denied", f"Leases nest at most {MAX_DEPTH} deep. Derive this one from an ancestor.")
        for link in self.chain:
            if term := terms.wider_than(link.terms):
                raise CallError("denied", f"A child lease cannot be wider than its parent. Narrow `{term}`.")
        own = Lease.root(self.subject, terms, ttl)
        return Lease(
            subject=self.subject,
            chain=self.chain + own.chain,
            issued_at=own.issued_at,
            expires_at=min(own.expires_at, self.expires_at),
            label=label,
            metered=self.metered or own.metered,
        )


def new_token() -> str:
    return TOKEN_PREFIX + secrets.token_urlsafe(32)
