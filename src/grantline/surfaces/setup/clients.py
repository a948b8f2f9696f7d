"""The agents that Grantline registers with: where each keeps its MCP servers, and how it writes them."""

import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_BRACED = r"\$\{(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}"
_EDITOR = r"\$\{(?:env:(?P<name>[A-Za-z_]\w*)|input:(?P<input>[^}]+)|(?P<own>[^}]+))\}"


@dataclass(frozen=True)
class Place:
    """One list of servers."""

    scope: str
    path: Path
    keys: tuple[str, ...] = ("mcpServers",)


@dataclass(frozen=True, kw_only=True)
class Client:
    title: str
    places: Callable[[Path], list[Place]]
    """For a project's folder, with the one that wins first."""
    variable: re.Pattern[str] | None = None
    """How its settings refer to a variable."""
    forward: str | None = None
    """How an entry's `env` passes the variable NAME on."""
    forward_list: str | None = None
    """The key that lists the variables to pass on, where `env` cannot."""
    fixed: dict[str, Any] = field(default_factory=dict)
    """What each entry for a command must say."""
    has_shell_path: bool = True
    permissions: tuple[str, ...] = ()
    """Further files that switch servers and tools off, from the project's folder."""
    afterwards: str

    @property
    def forwards_variables(self) -> bool:
        return bool(self.forward or self.forward_list)


def _claude_code(folder: Path) -> list[Place]:
    own = _folder("CLAUDE_CONFIG_DIR", "~") / ".claude.json"
    top = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
    return [
        Place("local", own, ("projects", str(top), "mcpServers")),
        Place("project", folder / ".mcp.json"),
        Place("user", own),
    ]


def user_settings_folder() -> Path:
    return _folder("XDG_CONFIG_HOME", "~/.config")


def _application(name: str) -> Path:
    return (Path.home() / "Library/Application Support" if sys.platform == "darwin" else user_settings_folder()) / name


def _folder(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or usual).expanduser()


def _two(project: Path, user: Path, key: str = "mcpServers") -> list[Place]:
    return [Place("project", project, (key,)), Place("user", user, (key,))]


CLIENTS = {
    "claude-code": Client(
        title="Claude Code",
        places=_claude_code,
        variable=re.compile(_BRACED),
        forward="${NAME:-}",  # without the default, an unset variable would arrive as this very text
        fixed={"type": "stdio"},
        permissions=(".claude/settings.json", ".claude/settings.local.json", "~/.claude/settings.json"),
        afterwards="Start Claude Code in this folder, and approve the server if it asks. /mcp shows it.",
    ),
    "claude-desktop": Client(
        title="Claude Desktop",
        places=lambda folder: [Place("user", _application("Claude") / "claude_desktop_config.json")],
        has_shell_path=False,
        afterwards="Quit Claude Desktop, and open it again.",
    ),
    "cursor": Client(
        title="Cursor",
        places=lambda folder: _two(folder / ".cursor/mcp.json", Path.home() / ".cursor/mcp.json"),
        variable=re.compile(_EDITOR),
        forward="${env:NAME}",
        fixed={"type": "stdio"},
        afterwards="Open this folder in Cursor, and switch the server on in its MCP settings.",
    ),
    "vscode": Client(
        title="VS Code",
        places=lambda folder: _two(folder / ".vscode/mcp.json", _application("Code") / "User/mcp.json", "servers"),
        variable=re.compile(_EDITOR),
        forward="${env:NAME}",
        fixed={"type": "stdio"},
        afterwards='Open this folder in VS Code, and start the server from "MCP: List Servers".',
    ),
    "codex": Client(
        title="Codex",
        places=lambda folder: _two(
            folder / ".codex/config.toml", _folder("CODEX_HOME", "~/.codex") / "config.toml", "mcp_servers"
        ),
        forward_list="env_vars",
        afterwards="Start Codex in this folder, and trust the folder if it asks. /mcp shows the server.",
    ),
    "gemini": Client(
        title="Gemini CLI",
        places=lambda folder: _two(
            folder / ".gemini/settings.json", _folder("GEMINI_CLI_HOME", "~") / ".gemini/settings.json"
        ),
        variable=re.compile(rf"{_BRACED}|\$(?P<bare>[A-Za-z_]\w*)"),
        forward="${NAME:-}",
        afterwards="Start Gemini CLI in this folder, and trust the folder if it asks. /mcp shows the server.",
    ),
}
