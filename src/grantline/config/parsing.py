"""Turns TOML values into settings, naming the exact key and the mend of any mistake."""

import os
import re
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Struct

from grantline.config.settings import BadSetting, Reference
from grantline.contract.errors import did_you_mean
from grantline.contract.times import Duration

T = TypeVar("T")

_WANTED = {str: "text in quotes", bool: "true or false", int: "a whole number", float: "a number"}
_PathText = Annotated[str, msgspec.Meta(pattern=r"^[^\x00]+$")]


def parse(model: type[T], value: object, key: str, folder: Path) -> T:
    """Read `value`, found at `key`, as `model`. Paths are relative to `folder`."""
    parsed: T = _parse(model, value, key, folder)
    return parsed


def _parse(model: Any, value: Any, key: str, folder: Path) -> Any:
    origin, parameters = get_origin(model), get_args(model)
    if origin in (Union, UnionType):
        options = [option for option in parameters if option is not NoneType]
        fitting = [option for option in options if isinstance(value, _written_as(option))]
        return _parse((fitting or options)[0], value, key, folder)
    if origin is Literal:
        return _choice(parameters, value, key)
    if model is Reference and not isinstance(value, dict):
        raise BadSetting(key, 'must say where the value is kept: { file = "PATH" } or { env = "NAME" }.')
    if model is Reference and "oauth" in value and not re.fullmatch(r"resources\.[^.]+\.credential", key):
        raise BadSetting(key, "cannot use `oauth`, which is for a resource's own `credential`. Use `file` or `env`.")
    if _written_as(model) is dict and not isinstance(value, dict):
        raise BadSetting(key, f"must be a table. Write [{key}], or {{ key = value }}.")
    if origin is dict:
        return {name: _parse(parameters[1], inner, _join(key, name), folder) for name, inner in value.items()}
    if origin in (tuple, list):
        if not isinstance(value, list):
            raise BadSetting(key, "must be a list. Put it in brackets: [...].")
        return origin(_parse(parameters[0], inner, f"{key}[{at}]", folder) for at, inner in enumerate(value))
    if _written_as(model) is dict:
        return _table(model, value, key, folder)
    return _scalar(model, value, key, folder)


def _written_as(model: Any) -> type:
    origin = get_origin(model) or model
    if origin is Annotated:
        return _written_as(get_args(model)[0])
    if origin is dict or (isinstance(origin, type) and issubclass(origin, Struct)):
        return dict
    if origin in (tuple, list):
        return list
    return origin if origin in _WANTED else str


def _choice(choices: tuple[Any, ...], value: Any, key: str) -> Any:
    for choice in choices:
        if str(choice).lower() == str(value).strip().lower():
            return choice
    listed = ", ".join(f'"{choice}"' for choice in choices)
    raise BadSetting(key, f"{value!r} is not one of {listed}.{did_you_mean(str(value), map(str, choices))}")


def _table(model: type[Struct], table: dict[str, Any], key: str, folder: Path) -> Any:
    fields = {field.encode_name: field for field in msgspec.structs.fields(model)}
    for name in table:
        if name not in fields:
            mend = did_you_mean(name, fields) or f" The keys here are: {', '.join(sorted(fields))}."
            raise BadSetting(_join(key, name), f"unknown key.{mend}")
    for name, field in fields.items():
        if field.required and name not in table:
            raise BadSetting(_join(key, name), f"is missing. Add `{name} = ...`.")
    values = {fields[name].name: _parse(fields[name].type, table[name], _join(key, name), folder) for name in table}
    try:
        return model(**values)
    except BadSetting as mistake:
        raise BadSetting(_join(key, mistake.key), str(mistake)) from None


def _scalar(model: Any, value: Any, key: str, folder: Path) -> Any:
    try:
        if model is Duration:
            return Duration.parse(value)
        if model is Path:
            return resolve_path(_scalar(_PathText, value, key, folder), folder)
        return msgspec.convert(value, model)
    except msgspec.ValidationError as error:
        raise BadSetting(key, f"must be {_WANTED[_written_as(model)]} ({error}).") from None
    except ValueError as error:
        raise BadSetting(key, str(error)) from None


def resolve_path(written: str, folder: Path) -> Path:
    return Path(os.path.abspath(folder / os.path.expanduser(written)))


def _join(key: str, name: str) -> str:
    return ".".join(filter(None, (key, name)))
