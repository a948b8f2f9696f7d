"""Searches 1 GB of log files through the gateway and with ripgrep, side by side: `python -m bench.logs`."""

import asyncio
import os
import random
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import grantline

FILES, STRETCHES, LINES = 4, 250, 7000
START = 1_767_225_600
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
FAILURE = (
    f"MINUTE:59.999 ERROR [http-nio-3] c.s.Payments - Payment refused 支付失败 trace_id={TRACE}\n"
    "java.lang.IllegalStateException: card expired\n\tat com.shop.Payments.charge(Payments.java:42)\n"
)
CONFIG = 'project = "bench"\n[resources.app]\nkind = "logfiles"\npath = "logs"\ntimezone = "UTC"\n'
CONFIG += 'access = "both"\nallow = ["read"]\n'
CASES = [
    ("Text in 20 entries", "logs.search", {"query": "payment refused"}, "payment refused"),
    ("Text in none", "logs.search", {"query": "order 12345678901"}, "order 12345678901"),
    ("Chinese text", "logs.search", {"query": "支付失败"}, "支付失败"),
    ("A trace id", "logs.search", {"trace_id": TRACE}, TRACE),
    ("Level error or worse", "logs.search", {"level": "error"}, "error|fatal|critical|severe"),
    ("Common text at a rare level", "logs.search", {"query": "c.s.", "level": "error"}, None),
    ("The newest 50 entries", "logs.search", {}, None),
    ("50 entries of one minute", "logs.search", {"since": "2026-01-01 06:00", "until": "2026-01-01 06:01"}, None),
    ("A summary of 100,000 entries", "logs.summarize", {}, None),
]


def write_logs(folder: Path, stretches: int = STRETCHES, seed: int = 1) -> None:
    chance = random.Random(seed)
    messages = ("Order {} placed by user {}", "Cache refreshed with {} rows in {} ms", "订单 {} 已发货，仓库 {}")
    minute = "".join(
        f"MINUTE:{60 * n / LINES:06.3f} INFO  [http-nio-{chance.randrange(20)}] c.s.OrderService - "
        f"{chance.choice(messages).format(chance.randrange(10**7), chance.randrange(9999))} "
        f"trace_id={chance.getrandbits(128):032x}\n"
        for n in range(LINES)
    ).encode()
    folder.mkdir()
    for number in range(FILES):
        with open(folder / f"app.log.{FILES - number}", "wb") as file:
            for stretch in range(number * stretches, (number + 1) * stretches):
                stamp = time.strftime("%Y-%m-%d %H:%M", time.gmtime(START + 60 * stretch)).encode()
                file.write((minute + FAILURE.encode() * (stretch % 50 == 0)).replace(b"MINUTE", stamp))
            os.fsync(file.fileno())


async def best_of(runs, work):
    """In ms."""
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        await work()
        times.append(1000 * (time.perf_counter() - started))
    return min(times)


async def main(folder: Path) -> None:
    write_logs(folder / "logs")
    (folder / "grantline.toml").write_text(CONFIG)
    os.environ["GRANTLINE_STATE_DIR"] = str(folder / "state")
    size = sum(path.stat().st_size for path in (folder / "logs").iterdir())
    print(f"{size / 1e9:.2f} GB in {FILES} cached files, on one core. Times are in ms, the best of 5.\n")
    print("| Search | Items | Grantline | `rg -i` | Ratio |")
    print("|---|--:|--:|--:|--:|")
    async with grantline.Gateway.open(folder / "grantline.toml") as gateway:
        for label, name, arguments, pattern in CASES:
            result = await gateway.invoke(name, arguments)
            assert result.ok, result.error
            ours = await best_of(5 if name == "logs.search" else 1, lambda: gateway.invoke(name, arguments))  # noqa: B023
            cells = f"{ours:.0f} | |"
            if pattern and shutil.which("rg"):
                command = ["rg", "--no-config", "-i", pattern, folder / "logs"]
                theirs = await best_of(5, lambda: asyncio.to_thread(subprocess.run, command, capture_output=True))  # noqa: B023
                cells = f"{ours:.0f} | {theirs:.0f} | {ours / theirs:.1f}×"
            print(f"| {label} | {len(result.items)} | {cells} |")
    print(f"\nThe process's peak memory was {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB.")


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
