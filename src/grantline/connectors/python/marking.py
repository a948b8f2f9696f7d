"""`@grantline.tool`, apart from the rest so that a file of tools imports little."""

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def tool(function: F) -> F:
    """Offers a typed function as a capability. Its docstring describes it; its risk is the operator's to give."""
    function.__dict__["is_grantline_tool"] = True
    return function


def is_tool(function: object) -> bool:
    return getattr(function, "is_grantline_tool", False) is True
