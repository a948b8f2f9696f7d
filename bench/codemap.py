"""Times the code map on generated applications: python -m bench.codemap [FILES ...]

Each group of ten files is one feature of a Spring, MyBatis and Vue application with a FastAPI service beside it.
"""

import asyncio
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import msgspec

import grantline

ACTIONS = ("list", "get", "add", "edit", "remove", "export")
CONFIGURATION = """project = "bench"
resources.repo = { kind = "git", path = "repo", access = "both", allow = ["read"] }
resources.map = { kind = "codemap", repos = ["repo"], access = "both", allow = ["read"] }
"""
QUESTIONS = {
    "graph.find_symbol": {"name": "Thing7ServiceImpl.edit"},
    "graph.trace_calls": {"symbol": "Thing7Mapper.edit"},
    "graph.get_impact": {"symbol": "Thing7Mapper.edit"},
    "link.trace_route": {"method": "POST", "path": "/thing7/edit"},
    "link.trace_page": {"path": "thing7/index.vue"},
    "link.trace_table": {"table": "thing7", "column": "field1"},
    "link.trace_log": {"message": "INFO thing7 edit was asked by 42"},
}


def feature(number: int) -> dict[str, str]:
    name, title, java = f"thing{number}", f"Thing{number}", f"api/src/main/java/shop/thing{number}/Thing{number}"
    head = f"package shop.{name};\n"

    def each(template: str, values: tuple[str, ...] = ACTIONS) -> str:
        return "".join(template.replace("ACTION", value) + "\n" for value in values)

    signatures = each(f"  Object ACTION({title} row);")
    fields = tuple(f"field{at}" for at in range(12))
    checks = each(
        '    if (row.getACTION() == null) {\n      throw new IllegalStateException("no ACTION");\n    }', fields[:4]
    )
    return {
        f"{java}.java": f"{head}public class {title} {{\n"
        + each("  private String ACTION;\n  public String getACTION() {\n    return this.ACTION;\n  }", fields)
        + "}\n",
        f"{java}Controller.java": f'{head}@RestController @RequestMapping("/{name}")\n'
        + f"public class {title}Controller {{\n"
        + f"  {title}Service service;\n"
        + each(
            f'  @PostMapping("/ACTION")\n  public Object ACTION({title} row) {{\n    return service.ACTION(row);\n  }}'
        )
        + "}\n",
        f"{java}Service.java": f"{head}public interface {title}Service {{\n{signatures}}}\n",
        f"{java}Mapper.java": f"{head}public interface {title}Mapper {{\n{signatures}}}\n",
        f"{java}ServiceImpl.java": f"{head}public class {title}ServiceImpl implements {title}Service {{\n"
        + f"  {title}Mapper mapper;\n"
        + each(
            f'  public Object ACTION({title} row) {{\n{checks}    log.info("{name} ACTION was asked by {{}}", row);\n'
            "    return mapper.ACTION(row);\n  }"
        )
        + "}\n",
        f"api/src/main/resources/{title}Mapper.xml": f'<mapper namespace="shop.{name}.{title}Mapper">\n'
        + each(f'<select id="ACTION">select {", ".join(fields)}, 1 as ACTION_ from {name} where id = #{{id}}</select>')
        + "</mapper>\n",
        f"web/src/api/{name}.js": 'import axios from "axios";\n'
        + each(
            f'export function ACTION{title}(data) {{\n  return axios({{ url: "/{name}/ACTION", method: "post" }});\n}}'
        ),
        f"web/src/views/{name}/index.vue": "<template>\n"
        + each('  <el-button type="primary" @click="onACTION">ACTION</el-button>')
        + "</template>\n<script setup>\n"
        + each(
            f'import {{ ACTION{title} }} from "../../api/{name}";\nfunction onACTION(row) {{\n'
            f"  ACTION{title}(row).then((reply) => {{\n    rows.value = reply.rows;\n  }});\n}}"
        )
        + "</script>\n",
        f"jobs/{name}/models.py": "from sqlalchemy import Column\n"
        + f'class {title}(Base):\n    __tablename__ = "{name}_job"\n'
        + each("    ACTION = Column()", fields),
        f"jobs/{name}/routes.py": "from fastapi import APIRouter\nfrom sqlalchemy import select\n"
        + f'from .models import {title}\nrouter = APIRouter(prefix="/jobs/{name}")\n'
        + each(f'@router.get("/ACTION")\ndef ACTION(db):\n    return db.scalars(select({title})).all()'),
    }


def generate(folder: Path, files: int) -> None:
    for number in range(files // 10):
        for name, text in feature(number).items():
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            os.utime(path, (0, 0))
    for command in ("init -q", "add -A", "-c user.name=bench -c user.email=bench@example.com commit -qm files"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)


async def measure(folder: Path) -> dict[str, str]:
    async with grantline.Gateway.open(folder / "grantline.toml") as gateway:

        async def timed(name: str) -> tuple[float, int]:
            started = time.perf_counter()
            result = await gateway.invoke(name, QUESTIONS[name])
            assert result.items, result
            return time.perf_counter() - started, len(msgspec.json.encode(result))

        row = {"First index": f"{(await timed('link.trace_route'))[0]:.1f} s"}
        row["Indexer's peak memory"] = f"{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10} MB"
        for name in QUESTIONS:
            runs = [await timed(name) for _ in range(5)]
            row[f"`{name}`"] = f"{1000 * median(seconds for seconds, _ in runs):.0f} ms, {runs[0][1]:,} bytes"
        (folder / "repo/jobs/new").mkdir()
        row["After a folder is made, with no new source"] = f"{1000 * (await timed('link.trace_route'))[0]:.0f} ms"
        with (folder / "repo/jobs/thing1/models.py").open("a") as file:
            file.write("CHANGED = 1\n")
        row["After one file changes"] = f"{(await timed('link.trace_route'))[0]:.1f} s"
    return row


def main() -> None:
    columns = {}
    for files in map(int, sys.argv[1:] or (1000, 10_000)):
        with tempfile.TemporaryDirectory() as name:
            os.environ["GRANTLINE_STATE_DIR"] = f"{name}/state"
            Path(name, "grantline.toml").write_text(CONFIGURATION)
            generate(Path(name, "repo"), files)
            columns[f"{files:,} files"] = asyncio.run(measure(Path(name)))
    print(f"| | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for row in next(iter(columns.values())):
        print(f"| {row} | {' | '.join(column[row] for column in columns.values())} |")


if __name__ == "__main__":
    main()
