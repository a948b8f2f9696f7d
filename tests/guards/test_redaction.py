"""Every token here is made up at run time, so that no scanner takes it for a real one."""

import copy
import json
import random
import string
import subprocess
import sys
from base64 import b64encode, urlsafe_b64encode
from collections import Counter
from urllib.parse import quote, quote_plus

import msgspec
import pytest

from grantline.guards.redaction import MASK_PREFIX, Redactor, Span, mask

RANDOM = random.Random(2)
SECRET = mask("secret")


def made(length, alphabet=string.ascii_letters + string.digits):
    return "".join(RANDOM.choices(alphabet, k=length))


def hexadecimal(length):
    return made(length, "0123456789abcdef")


def base64(text):
    return b64encode(text.encode()).decode()


PASSWORD = 'n0t/a "real" p&ss+\\wörd?~'
BEARER = "opaque" + made(20)
KNOWN = frozenset({PASSWORD, f"Bearer {BEARER}", "postgres", "123456", 'a"b'})
secrets = Redactor(KNOWN, personal=False)
personal = Redactor(KNOWN, personal=True)

TOKENS = [
    "glt_" + made(42) + "-",
    "AKIA" + made(16, string.ascii_uppercase + "234567"),
    "AIza" + made(35),
    "ya29." + made(60),
    "ql3c_" + "key1_" + made(43),
    made(3) + "8Q~" + made(34),
    "LTAI" + made(20),
    "AKID" + made(32),
    "AKLT" + made(43),
    "bce-v3/" + f"ALTAK-{made(21)}/{hexadecimal(40)}",
    "ghp_" + made(36),
    "github_pat_" + f"{made(22)}_{made(59)}",
    "glpat-" + made(20),
    "npm_" + made(36),
    "xoxb-" + f"1234567890-1234567890-{made(24)}",
    "SEC" + hexadecimal(64),
    "1234567890:" + "AA" + made(33),
    "sk-" + made(48),
    "sk-" + hexadecimal(32),
    "sk-" + f"ant-api03-{made(40)}_{made(50)}",
    "sk-" + f"proj-{made(8)}-{made(90)}",
    "hf_" + made(34),
    f"{hexadecimal(32)}.{made(16)}",
    "sk_" + "live_" + made(24),
    "whsec_" + made(32),
    ".".join(urlsafe_b64encode(part).decode().rstrip("=") for part in (b'{"alg":"HS256"}', b'{"sub":"7"}', b"s" * 32)),
]
PLACED = [
    ("postgresql://app:{}@db.internal/orders", "Tr0ub4dor%263"),
    ("redis://:{}@cache:6379", "p@ss:" + made(8)),
    ("mysql://root:{}@[::1]/shop", "hunter2"),
    ("jdbc:mysql://db/shop?user=app&password={}&ssl=true", made(9)),
    ("Authorization: Bearer {}", made(12, "abcdef123")),
    ('{{"authorization": "token {}"}}', hexadecimal(40)),
    ("curl -H 'Authorization: Basic {}'", base64("ada:" + made(9))),
    ("aws_secret_access_key = {}", made(20) + "/+" + made(18)),
    ('"corpsecret": "{}",', made(43)),
    ("https://oapi.dingtalk.com/robot/send?access_token={}", hexadecimal(64)),
    ("https://hooks.slack.com/services/T01AB/B02CD/{}", made(24)),
    ("https://open.feishu.cn/open-apis/bot/v2/hook/{}", f"{hexadecimal(8)}-{hexadecimal(27)}"),
]
PERSONAL = {
    "email": ["mary.o+tag@mail.example.co.uk", "13812345678@qq.com", "bo%40example.com"],
    "phone": [
        *("13812345678", "+86 138 1234 5678", "138-1234-5678", "010-62345678", "0755-23456789"),
        *("+14155552671", "(415) 555-2671", "415-555-2671", "+44 20 7946 0958", "+1 (415) 555-2671"),
    ],
    "card": ["4111111111111111", "5555 5555 5555 4444", "3782-822463-10005", "6205 5000 0000 0000 004"],
    "national_id": ["11010519491231002X", "A123456(3)", "078-05-1120"],
}
SURROUNDINGS = [
    "{}",
    "a {} b",
    "请联系{}谢谢",
    "[{}] x",
    "x={}&y",
    "a\n{}\r\nb",
    "\x1b[1m{}\x1b[0m",
    "7,{},8",
    "is {}.",
]
PEM_LINES = ["MII" + made(61), made(30) + "/" + made(33), "+" + made(63), made(10) + "=="]
BEGIN, END = (f"-----{word} RSA " + "PRIVATE KEY-----" for word in ("BEGIN", "END"))
PEM_LAYOUTS = {
    "plain": lambda lines: "\n".join(lines) + "\n",
    "crlf": "\r\n".join,
    "one line": " ".join,
    "json": lambda lines: json.dumps({"key": "\n".join(lines)}),
    "json in json": lambda lines: json.dumps(json.dumps({"key": "\n".join(lines)})),
    "added": lambda lines: "".join(f"+{line}\n" for line in lines),
    "removed": lambda lines: "".join(f"-{line}\n" for line in lines),
    "yaml": lambda lines: "key: |\n" + "".join(f"    {line}\n" for line in lines),
    "java": lambda lines: " +\n".join(f'    "{line}\\n"' for line in lines),
    "numbered": lambda lines: "\n".join(f"{number}: {line}" for number, line in enumerate(lines)),
}
ORDINARY = [
    *("Authorization: Bearer ${API_KEY}", 'f"Bearer {token}"', "Authorization: Bearer YOUR_API_TOKEN_1"),
    *("Authorization: Bearer <token>", "authorization = build_oauth2_header_for_request(user)", "Basic understanding"),
    *("Authorization: Basic " + base64("user:pass"), "AKIA" + "IOSFODNN7EXAMPLE", "ghp_" + "x" * 36),
    *("postgres://user:password@localhost/db", "mysql://app:${DB_PASSWORD}@db", "amqp://%s:%s@%s", "a://u:$PW@h"),
    *("postgres://postgres@localhost/postgres", "We run postgres; the password is not postgres-like.", "id 123456"),
    *("password = postgres_password", "token: postgres://db", "password=postgres.password", "user=postgres"),
    *("api_key = settings.OPENAI_API_KEY_V2", "client_secret=getClientSecretFromVault()", "sk-toggleable__label-arrow"),
    *(
        f'HEADER = "{BEGIN}"\nFOOTER = "{END}"\nAVeryLongIdentifierThatNamesSomethingElseEntirely = 1',
        f"{BEGIN}\n...\n",
    ),
    f"-----BEGIN CERTIFICATE-----\n{PEM_LINES[0]}\n-----END CERTIFICATE-----",
    *(hexadecimal(40), "sha256:" + hexadecimal(64), "550e8400-e29b-41d4-a716-138123456789", "risk-" + made(30)),
    *(f'"next_page_token": "{made(40)}"', "2027-01-02 09:30:00.123456", "1798882200000", "+2027-01-02 09:30"),
    *("0.13812345678", "13812345678.50", "3.4111111111111111", "4111111111111112", "110105194912310021"),
    *("ORD-13812345678", "order_id=4111111111111111", "订单号：13812345678", "202701020930001234", "192.168.100.1001"),
    *("git@github.com:shop/app.git", "icon@2x.png", "react@18.2.0", "ssh://deploy@build.example.com/x"),
    *(r"import x\n@pytest.fixture", "http://localhost:8080?next=@home", "\ud800 lone"),
]


@pytest.mark.parametrize("token", TOKENS)
def test_a_well_known_format_is_masked_and_nothing_around_it(token):
    for around in SURROUNDINGS:
        assert secrets.text(around.format(token)).rstrip(".") == around.format(SECRET).rstrip(".")


@pytest.mark.parametrize(("template", "value"), PLACED)
def test_a_secret_is_known_by_where_it_stands(template, value):
    assert personal.text(template.format(value)) == template.format(SECRET)
    escaped = json.dumps(template.format(value)).replace("/", "\\/")
    assert json.loads(personal.text(escaped)) == template.format(SECRET)


@pytest.mark.parametrize(("kind", "value"), [(kind, value) for kind in PERSONAL for value in PERSONAL[kind]])
def test_personal_data_is_masked_only_where_asked(kind, value):
    for around in SURROUNDINGS:
        text = around.format(value)
        assert secrets.text(text) == text
        assert json.loads(personal.text(json.dumps(text))) == personal.text(text) == around.format(mask(kind))


def test_an_old_resident_id_needs_its_label():
    assert (
        personal.text("身份证号：110105491231002，110105491231002")
        == f"身份证号：{mask('national_id')}，110105491231002"
    )


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_comes_back_unchanged(text):
    assert personal.text(text) == text


def test_a_known_credential_is_masked_in_each_encoding():
    once = json.dumps(PASSWORD)[1:-1]
    spellings = [PASSWORD, quote(PASSWORD), quote(PASSWORD, ""), quote_plus(PASSWORD), base64(PASSWORD), BEARER]
    for spelling in (*spellings, once, json.dumps(once)[1:-1], once.replace("&", "\\u0026"), once.replace("/", "\\/")):
        assert secrets.text(f"x{spelling}x") == f"x{SECRET}x"
    assert secrets.text(f"Bearer {BEARER}") == f"Bearer {SECRET}"


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_known_credential_is_masked_inside_base64(user):
    for text in (f"{user}:{PASSWORD}", f"{user}:postgres"):
        assert secrets.text(base64(text)).endswith(SECRET)
    masked = secrets.text(urlsafe_b64encode(f"{user}:{PASSWORD};rest".encode()).decode())
    assert SECRET in masked
    assert len(masked.replace(SECRET, "")) <= 16


def test_the_secret_parts_of_a_compound_credential_are_masked_alone():
    parts = [made(24) for _ in range(5)]
    whole = [f"ada:{parts[0]}", f"db://u:{parts[1]}@h", "Basic " + base64(f"u:{parts[2]}"), f"head\n{parts[3]}\nfoot"]
    redactor = Redactor(frozenset([*whole, json.dumps({"type": "app", "app_token": parts[4]})]), personal=False)
    assert redactor.value([*parts, "ada head app"]) == [SECRET] * 5 + ["ada head app"]
    assert redactor.text(whole[3]) == "\n".join([SECRET] * 3)


@pytest.mark.parametrize(
    "template",
    [
        *("postgres://postgres:{}@db/postgres", "host=db password={} user=postgres", "POSTGRES_PASSWORD: {}\n"),
        *('{{"password": "{}"}}', r"{{\"password\":\"{}\"}}", "--password {}", "PASSWORD '{}';", "密码：{}。"),
    ],
)
def test_a_guessable_credential_is_masked_where_it_stands_as_one(template):
    assert secrets.text(template.format("postgres")) == template.format(SECRET)


def test_a_key_shows_that_its_value_is_a_credential():
    data = {"user": "postgres", "db_password": "postgres", "Authorization": "Token " + made(30)}
    assert secrets.value(data) == {"user": "postgres", "db_password": SECRET, "Authorization": f"Token {SECRET}"}


@pytest.mark.parametrize("layout", PEM_LAYOUTS)
def test_a_private_key_is_masked_line_by_line(layout):
    write = PEM_LAYOUTS[layout]
    whole, masked = [BEGIN, *PEM_LINES, END], [BEGIN, *[SECRET] * 4, END]
    for part in (slice(None), slice(3), slice(2, None)):
        assert secrets.text(write(whole[part])).replace("+", "") == write(masked[part]).replace("+", "")
    assert secrets.text(write([BEGIN, PEM_LINES[0], PEM_LINES[1][:9]])) == write(masked[:3])


def test_a_diff_keeps_its_markers_and_a_key_its_headers():
    write, headers = PEM_LAYOUTS["added"], [BEGIN, "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,AB12", ""]
    assert secrets.text(write([*headers, *PEM_LINES, END])) == write([*headers, *[SECRET] * 4, END])


def test_numbers_are_never_altered_even_in_json_inside_a_string():
    data = {"phone": 13812345678, "password": 123456, "mixed": ["x", 4111111111111111, 1.5, None], "as": "13812345678"}
    expected = data | {"as": mask("phone")}
    assert personal.value(data) == expected
    for indent in (None, 2):
        assert json.loads(personal.text(json.dumps(data, indent=indent))) == expected
    line = 'INFO [13812345678] {"a": [1, 13812345678], "b":13812345678}'
    assert personal.text(line) == line.replace("13812345678", mask("phone"), 1)


def test_binary_content_is_left_whole_but_text_posing_as_it_is_not():
    payload = f"AAA/{TOKENS[1]}/AAA+13812345678/AAA"
    blocks = [{"type": "image", "data": payload}, {"type": "audio", "data": payload}, {"uri": "a:b", "blob": payload}]
    assert personal.value(blocks) == blocks
    for block in ({"type": "text", "data": payload}, {"type": "image", "data": f"see {TOKENS[1]}"}):
        assert SECRET in personal.value(block)["data"]


def test_keys_that_collide_lose_no_entry_and_the_input_is_left_alone():
    email, counts = mask("email"), Counter()
    data = {"a@example.com": 1, "b@example.com": [TOKENS[0]], email: 3}
    before = copy.deepcopy(data)
    assert personal.value(data, counts) == {f"{email}#2": 1, f"{email}#3": [SECRET], email: 3}
    assert (data, counts) == (before, {"email": 2, "secret": 1})


def test_spans_count_characters():
    assert personal.spans("你好😀13812345678，a@example.com") == [Span(3, 14, "phone"), Span(15, 28, "email")]


def test_secrets_end_to_end_are_all_masked():
    chain = ("SG." + made(22) + "." + made(43) + "." + "AGE-SECRET-" + "KEY-1" + "Q" * 58) + TOKENS[1]
    assert secrets.text(chain) == f"{SECRET}.{SECRET}{SECRET}"
    long_chain = secrets.text(("AGE-SECRET-" + "KEY-1" + "Q" * 58) * 50)
    assert not long_chain.replace(SECRET, "")


def test_thousands_of_credentials_are_all_found():
    values = [made(40) for _ in range(1500)]
    redactor = Redactor(frozenset(values), personal=False)
    assert redactor.value(values[::50]) == [SECRET] * 30


def test_importing_and_constructing_compile_nothing():
    program = (
        "import sys, grantline.guards.redaction as r; r.Redactor(frozenset('a'), personal=True);"
        "sys.exit('re2' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_clean_data_is_cleared_by_one_scan():
    assert not personal.may_change(
        msgspec.json.encode({"text": "def pay(token):\n  return 1798882200 # 付款 postgres"})
    )


def test_long_fractions_are_cleared_by_one_scan():
    assert not personal.may_change(msgspec.json.encode([["12.6250000000000000", 0.4111111111111111, "1.13812345678"]]))


@pytest.mark.parametrize("before", [".", "Paid.", "1..", "\x01.", "\n.", "付款."])
def test_a_card_after_a_full_stop_is_no_fraction(before):
    assert personal.may_change(msgspec.json.encode(text := f"{before}4111111111111111"))
    assert personal.text(text) == f"{before}[REDACTED:card]"


FRAGMENTS = [
    *TOKENS,
    *KNOWN,
    *(template.format(value) for template, value in PLACED),
    *(value for values in PERSONAL.values() for value in values),
    *(write([BEGIN, *PEM_LINES, END]) for write in PEM_LAYOUTS.values()),
    *ORDINARY[:-1],
    *(BEGIN, END, *PEM_LINES, SECRET, MASK_PREFIX),
]
GLUE = [*" \t\n\r\"'\\/:=,.-+@[]{}n1\0\x1b\x7f\u2028中", "", "", "\\n", "password", "password\t=\t", "://u:", "Bearer "]
KEYS = ["password", "Authorization", "api_key", "order_id", "id_card", "text"]


def mixture(chance):
    pieces = [chance.choice(FRAGMENTS if chance.random() < 0.35 else GLUE) for _ in range(chance.randint(1, 7))]
    text = "".join(piece[: chance.randint(0, len(piece))] if chance.random() < 0.1 else piece for piece in pieces)
    return json.dumps(text) if chance.random() < 0.1 else text


@pytest.mark.parametrize("redactor", [secrets, personal], ids=["secrets", "personal"])
def test_the_promises_hold_for_any_mixture(redactor):
    chance, changed, cleared = random.Random(7), 0, 0
    for _ in range(6000):
        text = mixture(chance)
        data = chance.choice([[text], {text: 1}, {chance.choice(KEYS): text}, {mixture(chance): text}])
        redacted = redactor.value(data)
        changed += redacted != data
        if not redactor.may_change(msgspec.json.encode(data)):
            cleared += 1
            assert redacted == data
        assert redactor.value(redacted) == redacted

        masked = redactor.text(text)
        assert redactor.text(masked) == masked
        assert [each for each in masked if each in "\r\n"] == [each for each in text if each in "\r\n"]
        rebuilt = text
        for start, end, kind in reversed(redactor.spans(text)):
            rebuilt = rebuilt[:start] + mask(kind) + rebuilt[end:]
        assert rebuilt == masked
        assert len(json.loads(redactor.text(json.dumps([text, 13812345678, text])))) == 3
    assert min(changed, cleared) > 1000
