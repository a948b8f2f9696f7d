import asyncio

import pytest

from tests.chat.fake_wecom import error
from tests.chat.staff import on_wecom

pytestmark = on_wecom


@pytest.mark.parametrize(("text", "code"), [("字" * 683, "too_large"), ('<A href="x">Pay</a>', "invalid_arguments")])
async def test_text_that_would_be_cut_or_obeyed_is_refused(rig, fake, text, code):
    async with rig.open() as gateway:
        rig.assert_failed(await gateway.invoke(rig.write[0], {"to": "Ann", "text": text}), code)
        assert (await rig.perform(gateway, rig.write[0], {"to": "ann", "text": "字" * 680 + "a < b"})).ok
    assert [to for to, _ in fake.inbox] == ["Ann"]


async def test_a_message_that_is_accepted_but_reaches_nobody_fails(rig, fake):
    fake.unlicensed = {"ann"}
    async with rig.open() as gateway:
        rig.assert_failed(await rig.perform(gateway, *rig.write), "source_rejected")


async def test_a_call_that_has_failed_sends_no_more_requests(rig, fake):
    fake.inject("broken")
    async with rig.open() as gateway:
        result = await gateway.invoke("wecom.message.broadcast", {"text": "Hi", "users": [f"u{n}" for n in range(50)]})
        await asyncio.sleep(0.3)
    assert result.error.code == "source_unavailable" and len(fake.requests) < 25


async def test_an_untrusted_address_is_named_as_the_cause(rig, fake):
    fake.inject(error(60020))
    async with rig.open() as gateway:
        assert "trusted IPs" in (await gateway.invoke(*rig.read)).error.message


async def test_no_failure_shows_the_address_that_holds_the_secret(rig, fake, caplog):
    async with rig.open() as gateway:
        await fake._runner.cleanup()
        result = await gateway.invoke(*rig.read)
    rig.assert_failed(result, "source_unavailable")
    assert "corpsecret" not in result.error.message + caplog.text


async def test_what_wecom_cannot_do_is_not_listed(rig):
    async with rig.open() as gateway:
        listed = {each["id"] for each in await gateway.capabilities()}
    assert "wecom.message.send" in listed and not {"wecom.list_messages", "wecom.approve_task"} & listed
