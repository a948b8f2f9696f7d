"""What every command shares: finding the configuration, running, and failing without a traceback."""

import sys
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from grantline.contract.errors import CallError, ConfigError
from grantline.contract.times import Duration
from grantline.surfaces.cli.output import print_json, print_table, say
from grantline.surfaces.showing import plain

if TYPE_CHECKING:
    from logging import Logger

    from grantline.config.loading import Config
    from grantline.gateway.service import Service

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class Group(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except (CallError, ConfigError) as error:
            code = error.code if isinstance(error, CallError) else "configuration"
            if wants_json():
                print_json({"status": "error", "error": {"code": code, "message": str(error)}})
            if context.meta.get("log_format") == "json":
                _start_logging().error("%s", error)
            else:
                click.echo(f"grantline: {plain(str(error))}", err=True)
            sys.exit(1 if isinstance(error, CallError) else 2)


def _remember(context: click.Context, parameter: click.Parameter, value: object) -> None:
    if value:
        context.meta[str(parameter.name)] = value


def _remember_configs(context: click.Context, parameter: click.Parameter, paths: tuple[Path, ...]) -> None:
    if paths:
        context.meta["configs"] = [*context.meta.get("configs", ()), *paths]
        context.meta["config"] = paths[-1]


def _anywhere(*names: str, **settings: Any) -> Callable[[F], F]:
    """An option that means the same before and after the command's name."""
    settings.setdefault("callback", _remember)
    return click.option(*names, expose_value=False, **settings)


def locating(command: F) -> F:
    for option in (
        _anywhere("--json", is_flag=True, help="Print JSON, for programs."),
        _anywhere("--project-dir", type=Path, metavar="DIR", help="Search for grantline.toml from here upward."),
        _anywhere(
            "--config",
            type=Path,
            metavar="FILE",
            multiple=True,
            callback=_remember_configs,
            help="Use and trust this file.  [env: GRANTLINE_CONFIG]",
        ),
    ):
        command = option(command)
    return command


log_format = _anywhere(
    "--log-format",
    type=click.Choice(["text", "json"], case_sensitive=False),
    envvar="GRANTLINE_LOG_FORMAT",
    show_envvar=True,
    help="Of the log on standard error.",
)


def wants_json() -> bool:
    return "json" in click.get_current_context().meta


def tell(facts: Any, words: str) -> None:
    print_json(facts) if wants_json() else say(words)


def tell_each(found: list[dict[str, Any]], columns: Sequence[str], *, empty: str) -> None:
    """Whole as JSON, or else these keys as a table."""
    if wants_json():
        print_json(found)
    else:
        print_table([key.upper() for key in columns], ([each[key] for key in columns] for each in found), empty=empty)


def time_option(name: str, **settings: Any) -> Callable[[F], F]:
    return click.option(name, callback=_moment, help="15m, 2d, or an ISO time (local if no zone).", **settings)


def _moment(context: click.Context, parameter: click.Parameter, value: str | None) -> float | None:
    if value is None:
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(value).timestamp()
    with suppress(ValueError):
        return time.time() - Duration.parse(value)
    raise click.BadParameter("write a time ago, such as 15m or 2d, or an ISO time, such as 2027-01-02T09:30Z.")


def duration(context: click.Context, parameter: click.Parameter, value: str | None) -> float | None:
    try:
        return None if value is None else Duration.parse(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def configuration(*, reviewing: bool = False) -> "Config":
    from grantline.config.locating import locate
    from grantline.gateway.registry import load_config

    given = click.get_current_context().meta
    if len(_named_configs()) > 1:
        raise click.UsageError("Only `serve` takes several --config. Name the one project that you mean.")
    return load_config(locate(given.get("config"), given.get("project_dir"), reviewing=reviewing))


def configurations() -> "list[Config]":
    from grantline.config.locating import locate
    from grantline.gateway.registry import load_config

    return [load_config(locate(path)) for path in _named_configs()] or [configuration()]


def _named_configs() -> list[Path]:
    named = click.get_current_context().meta.get("configs", ())
    return list(dict.fromkeys(path.expanduser().resolve() for path in named))


def run(work: Coroutine[Any, Any, T]) -> T:
    import uvloop

    _start_logging()
    return uvloop.run(work)


def _start_logging() -> "Logger":
    from grantline.telemetry.logs import start_logging

    return start_logging(as_json=click.get_current_context().meta.get("log_format") == "json")


def with_service(work: "Callable[[Service], Awaitable[T]]") -> T:
    from grantline.gateway.service import Service

    async def opened(config: "Config") -> T:
        async with Service.open(config) as service:
            return await work(service)

    return run(opened(configuration()))


def is_operator() -> bool:
    from grantline.gateway.admission import token_file

    return token_file() is None


def require_operator() -> None:
    if not is_operator():
        raise CallError("denied", "This command is for the operator, and GRANTLINE_TOKEN_FILE confines you to a lease.")
