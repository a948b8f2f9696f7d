"""Callbacks as the vendors make them."""

import base64
import hashlib
import json
import os
import subprocess
import time
import uuid

from cryptography.hazmat.primitives import ciphers, padding

from tests.support import oracles
from tests.support.node import node

KEY, TOKEN = "the-encrypt-key-of-the-app", "the-verification-token"
WECOM_KEY, WECOM_TOKEN = "jWmYm7qr5nMoAUwZRjGtBxmz3KA1tkAj3ykkR6q2B2C", "QDG6eK"


def callback_setting(project, kind):
    secret, token = (KEY, TOKEN) if kind == "feishu" else (WECOM_KEY, WECOM_TOKEN)
    files = f'secret.file = "{project.secret("hook", secret)}", token.file = "{project.secret("hook-token", token)}"'
    return f'callback = {{ scheme = "{kind}", {files} }}\n'


def from_feishu(payload, *, key=KEY, sent=None):
    iv, padder = os.urandom(16), padding.PKCS7(128).padder()
    cipher = ciphers.Cipher(ciphers.algorithms.AES(hashlib.sha256(key.encode()).digest()), ciphers.modes.CBC(iv))
    encrypted = cipher.encryptor().update(padder.update(json.dumps(payload).encode()) + padder.finalize())
    body = json.dumps({"encrypt": base64.b64encode(iv + encrypted).decode()}).encode()
    sent = str(sent or int(time.time()))
    signature = hashlib.sha256(f"{sent}17{key}".encode() + body).hexdigest()
    return body, {"x-lark-request-timestamp": sent, "x-lark-request-nonce": "17", "x-lark-signature": signature}


def feishu_event(kind, token=TOKEN, **event):
    header = {"event_id": uuid.uuid4().hex, "event_type": kind, "token": token}
    return {"schema": "2.0", "header": header | {"create_time": str(time.time_ns() // 1000)}, "event": event}


def press(who, value):
    return feishu_event("card.action.trigger", operator={"open_id": who}, action={"tag": "button", "value": value})


def from_wecom(*messages, corp):
    """Each as a query and a body, encrypted and signed by WeCom's own library."""
    script = """
        const [library, key, token, corp, timestamp, ...messages] = process.argv.slice(1)
        const { encrypt, getSignature } = require(library)
        console.log(JSON.stringify(messages.map(message => {
            const sealed = encrypt(key, message, corp)
            const query = { timestamp, nonce: "17", msg_signature: getSignature(token, timestamp, "17", sealed) }
            return [query, `<xml><ToUserName>${corp}</ToUserName><Encrypt><![CDATA[${sealed}]]></Encrypt></xml>`]
        })))
    """
    given = [oracles.npm("@wecom/crypto", "1.0.1"), WECOM_KEY, WECOM_TOKEN, corp, str(int(time.time())), *messages]
    return json.loads(subprocess.run([node(), "-e", script, *given], capture_output=True, check=True).stdout)
