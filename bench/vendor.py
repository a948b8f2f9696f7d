"""What a vendor's connector adds to the vendor's own time: `python -m bench.vendor`.

A loopback server gives canned replies. In turn, the same requests are made bare, through the connector's handler, and
through the whole road. Each figure is the median of the differences from the bare requests.
"""

import asyncio
import json
import os
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

from aiohttp import ClientSession

import grantline
from bench.canned import CREDENTIAL, VENDORS, Seen, serving
from grantline.config.locating import locate
from grantline.gateway import dispatch
from grantline.gateway.registry import load_config
from grantline.gateway.service import Service

ROUNDS = 300


async def measure(kind: str, count: int, folder: Path, url: str, seen: Seen) -> list[float]:
    _, keys, name = VENDORS[kind]
    (config := folder / "grantline.toml").write_text(
        f'project = "bench"\n[limits]\npage_bytes = 131072\n[resources.source]\nkind = "{kind}"\n{keys}\n'
        f'url = "{url}"\ncredential = {{ env = "BENCH_CREDENTIAL" }}\n'
        'access = "both"\nallow = ["read"]\n'
    )
    async with Service.open(load_config(locate(config))) as service, ClientSession() as session:
        gateway, resource = grantline.Gateway(service), service.resources["source"]
        offers = resource.connector.offers("source", resource.settings, {})
        offer = next(each for each in offers if each.capability.id == name)
        client, call = await resource.client(), dispatch.operators_call(resource)
        call.limit = count

        async def connector() -> None:
            assert len((await offer.handler(client, offer.capability.arguments(), call)).items) == count

        async def road() -> None:
            assert len((await gateway.invoke(name, {"limit": count})).items) == count

        await road()
        seen.clear()
        await connector()
        requests = list(seen)

        async def bare() -> None:
            for method, path, _, body in requests:
                async with session.request(method, url + path, data=body or None) as response:
                    await response.read()

        rounds = [[await milliseconds(work) for work in (bare, connector, road)] for _ in range(ROUNDS)]
    return [len(requests), *(median(each[at] - each[0] for each in rounds) for at in (1, 2))]


async def milliseconds(work: Any) -> float:
    start = time.perf_counter()
    await work()
    return (time.perf_counter() - start) * 1000


async def main() -> None:
    print(
        "| Search in | Items | Requests | Connector adds (ms) | With the road and ledger (ms) |\n|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"GRANTLINE_STATE_DIR": f"{folder}/state", "BENCH_CREDENTIAL": CREDENTIAL}
        for kind, (make, _, _) in VENDORS.items():
            for count in (20, 100):
                async with serving(json.dumps(make(count)).encode(), seen := []) as url:
                    requests, connector, road = await measure(kind, count, Path(folder), url, seen)
                print(f"| {kind} | {count} | {requests} | {connector:.2f} | {road:.2f} |")


if __name__ == "__main__":
    asyncio.run(main())
