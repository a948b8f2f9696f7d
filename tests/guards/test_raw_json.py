"""A result that stays as its bytes is redacted exactly as a decoded one is, however its server spelt it."""

import json
import random
from collections import Counter

import msgspec
import pytest

from grantline.connectors.mcp import wire
from grantline.guards import raw_json
from tests.guards.test_redaction import KEYS, SECRET, TOKENS, mixture, personal, secrets

SPELLINGS = [
    lambda value: msgspec.json.encode(value),
    lambda value: json.dumps(value, ensure_ascii=False).encode(),
    lambda value: json.dumps(value).encode(),
    lambda value: json.dumps(value, ensure_ascii=False, separators=(",\n", ":\n")).encode(),
    lambda value: msgspec.json.encode(value).replace(b"/", b"\\/"),
]


def nested(chance, depth):
    if not depth or chance.random() < 0.2:
        return chance.choice([mixture(chance), mixture(chance), 4111111111111111, 0.5, None, "plain"])
    if chance.random() < 0.4:
        return [nested(chance, depth - 1) for _ in range(chance.randint(0, 2))]
    return {chance.choice([*KEYS, mixture(chance)]): nested(chance, depth - 1) for _ in range(chance.randint(0, 2))}


def as_sent(value):
    return msgspec.json.decode(msgspec.json.encode(value))


@pytest.mark.parametrize("redactor", [secrets, personal], ids=["secrets", "personal"])
def test_any_result_is_redacted_as_if_it_had_been_decoded(redactor, monkeypatch):
    monkeypatch.setattr(raw_json, "LARGE_BYTES", 40)
    chance, seen = random.Random(11), Counter()
    for _ in range(3000):
        result = {"content": [nested(chance, 2)], "structuredContent": nested(chance, 3), "isError": False}
        message = wire.decode(chance.choice(SPELLINGS)({"id": 1, "result": result}))
        counts, expected_counts = Counter(), Counter()
        expected = redactor.value(result, expected_counts)
        assert (as_sent(redactor.value(message.result, counts)), counts) == (expected, expected_counts)
        assert redactor.may_change(msgspec.json.encode(message.result)) or expected == result
        seen[isinstance(message.result["content"], msgspec.Raw), expected != result] += 1
    assert len(seen) == 4 and min(seen.values()) > 100


@pytest.mark.parametrize(
    ("written", "shown"),
    [(f"\\u{ord(TOKENS[1][0]):04x}{TOKENS[1][1:]}".encode(), SECRET), (b"stray \xff byte", "stray \ufffd byte")],
)
def test_what_a_scan_of_the_bytes_would_misread_is_decoded(written, shown):
    padding = b" " * raw_json.LARGE_BYTES
    message = wire.decode(b'{"id":1,%b"result":{"content":["%b"]}}' % (padding, written))
    assert secrets.value(message.result) == {"content": [shown]}


@pytest.mark.parametrize("gap", ["", " ", "\t", "\n", "\r"])
def test_a_value_is_known_by_its_name_whatever_parts_them(gap):
    inner = f'{{"api_key"{gap}:{gap}"q7Zx2Lm9Pw4Rt8Vb3Nc6Yk1H","notes":"{"x" * raw_json.LARGE_BYTES}"}}'
    message = wire.decode(b'{"id":1,"result":{"structuredContent":%b}}' % inner.encode())
    assert as_sent(secrets.value(message.result))["structuredContent"]["api_key"] == SECRET
