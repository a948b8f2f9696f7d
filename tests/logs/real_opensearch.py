"""A throwaway OpenSearch on loopback, from GRANTLINE_TEST_OPENSEARCH_BIN, this machine or conda-forge."""

import json
import os
import shutil
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress

import pytest

from grantline.connectors.logs.stamps import iso
from tests.support.servers import find_programs, free_port, workplace


class RealOpenSearch:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def send(self, method, path, *documents):
        body = "".join(json.dumps(document) + "\n" for document in documents).encode() or None
        request = urllib.request.Request(self.url + path, body, {"Content-Type": "application/json"}, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as reply:
            return json.load(reply)

    def add(self, index, documents):
        lines = [each for document in documents for each in ({"create": {}}, document)]
        assert not self.send("POST", f"/{index}/_bulk?refresh=true", *lines)["errors"]

    async def load(self, index, records):
        self.send("PUT", f"/{index}", {"settings": {"number_of_shards": 3, "number_of_replicas": 0}})
        documents = []
        for record in records:
            source = {"@timestamp": iso(record.time), "message": record.text, "service": {"name": record.app}}
            documents.append(
                source | {"trace_id": record.trace} | ({"log.level": record.level} if record.level else {})
            )
        self.add(index, documents)


@contextmanager
def opensearch():
    programs = find_programs("GRANTLINE_TEST_OPENSEARCH_BIN", ["opensearch"], "/usr/share/opensearch/bin", "opensearch")
    home, port = (programs / "opensearch").resolve().parents[1], free_port()
    with suppress(OSError):
        (home / "plugins").mkdir()  # conda-forge's build lacks it
    with workplace() as (folder, account):
        shutil.copytree(home / "config", folder / "config", ignore=shutil.ignore_patterns("*.keystore"))
        (folder / "config").chmod(0o777)
        options = folder / "config" / "jvm.options"
        options.write_text(options.read_text().replace("logs/", f"{folder}/"))
        environment = {"PATH": os.environ["PATH"], "OPENSEARCH_PATH_CONF": str(folder / "config")}
        environment["OPENSEARCH_JAVA_OPTS"] = "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1"
        if (java := programs.parent / "lib" / "jvm").exists():
            environment["OPENSEARCH_JAVA_HOME"] = str(java)
        settings = ["discovery.type=single-node", "network.host=127.0.0.1", f"http.port={port}"]
        settings += [f"transport.port={free_port()}", f"path.data={folder}/data", f"path.logs={folder}/logs"]
        settings += ["cluster.routing.allocation.disk.threshold_enabled=false"]
        command = [home / "bin" / "opensearch", *(f"-E{setting}" for setting in settings)]
        with (folder / "output").open("w") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output, env=environment, **account)
        try:
            server, deadline = RealOpenSearch(port), time.monotonic() + 150
            while not _answers(server):
                if process.poll() is not None or time.monotonic() > deadline:
                    pytest.skip(f"OpenSearch did not start: {(folder / 'output').read_text()[-800:]}")
                time.sleep(0.3)
            yield server
        finally:
            process.kill()
            process.wait()


def _answers(server):
    with suppress(OSError):
        return server.send("GET", "/_cluster/health?wait_for_status=yellow")
