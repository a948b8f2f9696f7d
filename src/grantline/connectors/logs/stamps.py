"""Timestamps as loggers write them and as callers type them. A time is nanoseconds since the epoch."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import lru_cache

from grantline.contract.errors import CallError
from grantline.contract.times import Duration

SECOND = 10**9

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = f"(?i:{'|'.join(_MONTHS)})"
_DAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? "
_DATES = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?(?:[T_-]| - |, | {1,2})",  # ISO 8601, Python, Logback, Go, nginx's error log
    rf"(?:{_DAY})?\d\d?[-/ ]{_MONTH}[-/ ]\d{{4}}[: ]",  # access logs, Tomcat, Redis, PHP
    rf"(?:{_DAY})?{_MONTH} {{1,2}}\d\d?(?:,? \d{{4}})? ",  # syslog, Apache's error log, java.util.logging
    r"[IWEF](?:\d{4})?[01]\d[0-3]\d ",  # glog and klog
    r"\d\d?[-/.]\d\d?(?:[-/.](?:\d\d){1,2})?,? ",  # the day and the month in an order that nobody can tell
)
STAMP = (
    rf"(?P<minute>(?:{'|'.join(_DATES)})?\d\d?:\d\d):(?P<second>[0-6]\d)(?:[.,:](?P<fraction>\d{{1,9}})\d*)?"
    r"(?P<rest>(?: [AP]M\b)?(?: \d{4}(?=]))?(?: ?(?:UTC|GMT|Z\b))?"
    r"(?:(?: ?[+-][01]\d:?[0-5]\d|[+-][01]\d| [+-][01]\d(?= \[))(?![\w.]))?)"
)
_STAMP = re.compile(STAMP, re.ASCII)
_REST = re.compile(r"(?: ([AP])M)?(?: (\d{4}))?( ?(?:UTC|GMT|Z))?(?: ?([+-])(\d\d):?(\d\d)?)?")
_EPOCH = re.compile(r"[1-9]\d{8,18}(?:\.\d+)?", re.ASCII)
_NO_SECONDS = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?)(?:[T ](\d\d?:\d\d)([^:]*))?")
_AGE = re.compile(r"(?:now ?- ?|-)?(.+?[a-z])(?: ago)?", re.IGNORECASE)


class Clock:
    """Reads the stamps of one log. `written` is when it was last written to, for those that have no year."""

    def __init__(self, zone: tzinfo | None, written: float) -> None:
        self._zone, self._day = zone, int(written // 86400)

    def of_match(self, stamp: re.Match[str]) -> int | None:
        minute, second, fraction, rest = stamp.group("minute", "second", "fraction", "rest")
        start = _minute(minute, rest, self._zone, self._day)
        if start is None:
            return None
        return (start + int(second)) * SECOND + (int(fraction.ljust(9, "0")) if fraction else 0)

    def of_value(self, value: object) -> int | None:
        """Of a stamp, or of the seconds, milliseconds, microseconds or nanoseconds since the epoch."""
        text = str(value)
        if stamp := _STAMP.fullmatch(text):
            return self.of_match(stamp)
        if not _EPOCH.fullmatch(text):
            return None
        digits = len(text.partition(".")[0])  # about 10 in seconds, and 3 more for each finer unit
        return int(Decimal(text) * SECOND / 1000 ** ((digits - 9) // 3))


@lru_cache(maxsize=4096)
def _minute(text: str, rest: str, zone: tzinfo | None, last_day: int) -> int | None:
    half, year, utc, sign, hours, minutes = _REST.match(rest).groups()  # type: ignore[union-attr]
    if sign:
        zone = timezone(timedelta(hours=int(sign + hours), minutes=int(sign + (minutes or "0"))))
    elif utc:
        zone = UTC
    *date, hour, minute = re.findall(r"\d+", text)
    if named := re.search(_MONTH, text):
        year, month, day = date[1] if date[1:] else year, _MONTHS.index(named[0].lower()) + 1, date[0]
    elif text[0].isalpha():
        year, month, day = date[0][:-4], int(date[0][-4:-2]), date[0][-2:]
    elif date and len(date[0]) == 4:
        year, month, day = date[0], int(date[1]), date[2]
    else:
        return None
    hour = int(hour) % 12 + 12 * (half == "P") if half else int(hour)
    latest = (last_day + 3) * 86400
    last_year = time.gmtime(latest).tm_year
    for candidate in (int(year),) if year else range(last_year, last_year - 5, -1):
        try:
            start = int(datetime(candidate, month, int(day), hour, int(minute), tzinfo=zone).timestamp())
        except (ValueError, OverflowError):
            continue
        if 0 < start < 1 << 33 and (year or start < latest):
            return start
    return None


def asked(name: str, written: str, now: int, zone: tzinfo | None) -> int | None:
    """The time that an argument means."""
    text = written.strip()
    if not text or text.lower() == "now":
        return now if text else None
    if parts := _NO_SECONDS.fullmatch(text):
        text = f"{parts[1]} {parts[2] or '00:00'}:00{parts[3] or ''}"
    if (moment := Clock(zone, now / SECOND).of_value(text.upper() if ":" in text else text)) is not None:
        return moment
    if age := _AGE.fullmatch(text):
        with suppress(ValueError):
            return max(0, now - int(Duration.parse(age[1]) * SECOND))
    message = f"`{name}` is not a time. Write one such as 2027-01-02T09:30:00Z, or an age such as 15m, 2h or 7d."
    raise CallError("invalid_arguments", message)


def iso(moment: int) -> str:
    """In UTC, with as many decimals as it needs."""
    seconds, nanoseconds = divmod(moment, SECOND)
    fraction = f".{nanoseconds:09}".removesuffix("000").removesuffix("000") if nanoseconds else ""
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}{fraction}Z"
