"""E-mail addresses and phone, card and national id numbers."""

import re

from grantline.guards.detection.rule import IS, NUMBER_START, START, Rule

_LOOK_BACK = 48
_PART_OF_MORE = re.compile(rb"(?:\d[.+]|(?<!\\)[0-9A-Za-z]-)\Z")
_CONTINUES = re.compile(rb"\.\d|-[0-9A-Za-z]")
_LABELLED_OTHERWISE = re.compile(
    r"(?:(?:order|trade|transaction|invoice|tracking|trace|span)[-_ ]?(?:id|no|sn|number)?|订单号?|单号|流水号)"
    r"""(?:[\\"' :=#]|：)*\Z""".encode(),
    re.IGNORECASE,
)
_IN_URL_AUTHORITY = re.compile(rb""":\\*/\\*/[^/\s?#"',]*\Z""")
_NOT_MAIL = re.compile(rb"^git@|\.(?:png|jpe?g|gif|svg|webp|js|css|json|html?|ts|service|socket)\Z", re.IGNORECASE)
_DATE = re.compile(rb"\+\d{4}-\d\d-\d\d\b")
_CARD_NETWORKS = re.compile(
    rb"4\d{15}|(?:5[1-5]|2[3-6]|22(?=[2-9])|27(?=[0-2]))\d{14}|3[47]\d{13}|3(?:0[0-5]|[68]\d)\d{11}"
    rb"|35\d{14}|(?:6011|64[4-9]\d|65\d\d)\d{12}|62\d{14,17}"
)
_NOT_DIGITS = bytes(set(range(256)) - set(b"0123456789"))
_PROVINCE = r"(?:1[1-5]|2[1-3]|3[1-7]|4[1-6]|5[0-4]|6[1-5]|71|8[1-3])"
_MONTH_AND_DAY = r"(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"


def _is_email(data: bytes, start: int, end: int) -> bool:
    if data[start - 1 : start] == b"\\" and data[start + 1] == ord("@"):  # an escaped line break, then a decorator
        return False
    return not (_NOT_MAIL.search(data[start:end]) or _IN_URL_AUTHORITY.search(data, max(0, start - 200), start))


def _stands_alone(data: bytes, start: int, end: int) -> bool:
    """Not a part of a decimal, a UUID or a longer id, nor labelled as an order's number."""
    return not (
        _CONTINUES.match(data, end)
        or _PART_OF_MORE.search(data, max(0, start - 2), start)
        or _LABELLED_OTHERWISE.search(data, max(0, start - _LOOK_BACK), start)
    )


def _is_international_phone(data: bytes, start: int, end: int) -> bool:
    digits = data[start:end].translate(None, _NOT_DIGITS)
    return len(digits) >= 10 and not _DATE.match(data, start) and _stands_alone(data, start, end)


def _is_card(data: bytes, start: int, end: int) -> bool:
    digits = data[start:end].translate(None, _NOT_DIGITS)
    if not _CARD_NETWORKS.fullmatch(digits):
        return False
    luhn = sum(sum(divmod((digit - 48) << place % 2, 10)) for place, digit in enumerate(reversed(digits)))
    return luhn % 10 == 0 and _stands_alone(data, start, end)


def _is_resident_id(data: bytes, start: int, end: int) -> bool:
    """GB 11643: the last character makes the weighted sum 1 modulo 11."""
    values = [10 if character in b"Xx" else character - 48 for character in data[start:end]]
    checksum = sum(value << place for place, value in enumerate(reversed(values)))
    return checksum % 11 == 1 and _stands_alone(data, start, end)


def _is_hong_kong_id(data: bytes, start: int, end: int) -> bool:
    values = [int(character, 36) for character in data[start:end].decode() if character.isalnum()]
    return sum(value * (9 - place) for place, value in enumerate([36, *values][-9:])) % 11 == 0


def _is_social_security_number(data: bytes, start: int, end: int) -> bool:
    area, group, serial = map(int, data[start:end].split(b"-"))
    return 0 < area < 900 and area != 666 and group > 0 and serial > 0 and _stands_alone(data, start, end)


_CHINESE_MOBILE = r"(?:(?:\+|00)?86[ -]?)?1[3-9]\d(?:\d{8}|[ -]\d{4}[ -]?\d{4})"
_CHINESE_LANDLINE = r"(?:0(?:10|2\d|[3-9]\d\d)-|\(0(?:10|2\d|[3-9]\d\d)\) ?)[2-9]\d{2,3}[ -]?\d{4}"
_NORTH_AMERICAN = r"(?:1-)?(?:\([2-9]\d\d\) ?\d{3}[ .-]|[2-9]\d\d-\d{3}-|[2-9]\d\d\.\d{3}\.)\d{4}"
_INTERNATIONAL = r"\+[1-9](?:\d{9,14}|\d{0,2}(?:[ -]?\(\d{1,4}\) ?|[ -])\d{1,12}(?:[ -]\d{2,8}){0,4})"
_GROUPED_CARD = r"(?:[3-6]\d|2[2-7])\d\d[ -](?:\d{4}[ -]\d{4}[ -]\d{4}|\d{6}[ -]\d{4,5})"

RULES = (
    Rule("email", rf"{START}(\w[\w.+-]*(?:@|%40)(?:[0-9A-Za-z-]+\.)+[A-Za-z]{{2,}})", _is_email),
    Rule(
        "national_id",
        rf"{NUMBER_START}({_PROVINCE}\d{{4}}(?:19|20)\d\d{_MONTH_AND_DAY}\d{{3}}[\dXx])\b",
        _is_resident_id,
    ),
    # The older form has no checksum, so only its label tells it from any other number.
    Rule(
        "national_id", rf"(?:身份证(?:号码|号)?|(?i:id_?card))(?:{IS}| ?)({_PROVINCE}\d{{6}}{_MONTH_AND_DAY}\d{{3}})\b"
    ),
    Rule("national_id", rf"{START}([A-Z]{{1,2}}\d{{6}}\([\dA]\))", _is_hong_kong_id),
    Rule("national_id", rf"{START}(\d{{3}}-\d\d-\d{{4}})\b", _is_social_security_number),
    Rule("card", rf"{NUMBER_START}([2-6]\d{{13,18}}|{_GROUPED_CARD})\b", _is_card),
    Rule("card", rf"{NUMBER_START}(62\d\d(?:[ -]\d{{4}}){{3}}[ -]\d{{3}})\b", _is_card),
    Rule("phone", rf"{NUMBER_START}({_CHINESE_MOBILE}|{_CHINESE_LANDLINE}|{_NORTH_AMERICAN})\b", _stands_alone),
    Rule("phone", rf"{START}({_INTERNATIONAL})\b", _is_international_phone),
)
