"""A throwaway certificate authority, and TLS in front of a plain server."""

import asyncio
import datetime
import ssl
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


class Authority:
    """Writes `ca`, and a `certificate` and `key` for `host`, into a folder."""

    def __init__(self, folder: Path, host: str = "localhost") -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.ca, self.certificate, self.key = (folder.resolve() / name for name in ("ca.pem", "server.pem", "key.pem"))
        ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        self.ca.write_bytes(_issue("Test CA", ca_key, ca_key, x509.BasicConstraints(ca=True, path_length=0)))
        self.ca.chmod(0o644)
        self.certificate.write_bytes(_issue(host, key, ca_key, x509.SubjectAlternativeName([x509.DNSName(host)])))
        self.key.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))

    def server_context(self, version: ssl.TLSVersion = ssl.TLSVersion.TLSv1_3) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = context.maximum_version = version
        context.load_cert_chain(self.certificate, self.key)
        return context


def _issue(name, key, ca_key, extension) -> bytes:
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string("CN=Test CA"),
        subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - day,
        not_valid_after=now + day,
    ).add_extension(extension, critical=True)
    # From 3.13, Python refuses a chain without these.
    identifiers = (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()),
    )
    for identifier in identifiers:
        certificate = certificate.add_extension(identifier, critical=False)
    if key is ca_key:
        signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        certificate = certificate.add_extension(signs_certificates, critical=True)
    return certificate.sign(ca_key, hashes.SHA256()).public_bytes(Encoding.PEM)


@asynccontextmanager
async def in_front_of(url: str, authority: Authority):
    """Gives the https:// origin of a proxy that ends TLS, as an ingress does."""

    async def copy(reader, writer):
        with suppress(OSError):
            while chunk := await reader.read(1 << 16):
                writer.write(chunk)
                await writer.drain()
        writer.close()

    async def forward(reader, writer):
        inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        await asyncio.gather(copy(reader, inner_writer), copy(inner_reader, writer))

    async with await asyncio.start_server(forward, "127.0.0.1", 0, ssl=authority.server_context()) as server:
        yield f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
