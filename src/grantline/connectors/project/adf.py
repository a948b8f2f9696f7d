"""Between plain text and the Atlassian Document Format, in which Jira Cloud keeps descriptions and comments."""

from typing import Any

from msgspec import Struct

from grantline.connectors.vendor import utc

_INLINE_PARENTS = ("paragraph", "heading", "codeBlock", "taskItem", "decisionItem")


class Mark(Struct):
    attrs: dict[str, Any] = {}


class Node(Struct):
    type: str
    text: str = ""
    attrs: dict[str, Any] = {}
    marks: list[Mark] = []
    content: "list[Node]" = []


def document(text: str) -> dict[str, Any]:
    """Nothing in the text becomes markup."""
    paragraphs = []
    for paragraph in text.replace("\r\n", "\n").split("\n\n"):
        inline: list[dict[str, str]] = []
        for line in paragraph.split("\n"):
            inline += [{"type": "hardBreak"}, *([{"type": "text", "text": line}] if line else [])]
        paragraphs.append({"type": "paragraph", "content": inline[1:]})
    return {"type": "doc", "version": 1, "content": paragraphs}


def plain(node: Node | str | None) -> str:
    """The words and their layout. Data Center's text is already plain."""
    if not isinstance(node, Node):
        return node or ""
    parts, attrs = [plain(each) for each in node.content], node.attrs
    match node.type:
        case "text":
            links = [mark.attrs["href"] for mark in node.marks if mark.attrs.get("href", node.text) != node.text]
            return f"{node.text} ({links[0]})" if links else node.text
        case "hardBreak":
            return "\n"
        case "date":
            return (utc(str(attrs.get("timestamp"))) or "")[:10]
        case "media" | "mediaInline":
            return f"[attachment {attrs['alt']}]" if attrs.get("alt") else "[attachment]"
        case "codeBlock":
            return f"```\n{''.join(parts)}\n```"
        case "taskItem":
            return f"[{'x' if attrs.get('state') == 'DONE' else ' '}] {''.join(parts)}"
        case "bulletList" | "taskList" | "decisionList":
            return "\n".join("- " + part.replace("\n", "\n  ") for part in parts)
        case "orderedList":
            numbered = enumerate(parts, attrs["order"] if isinstance(attrs.get("order"), int) else 1)
            return "\n".join(f"{number}. " + part.replace("\n", "\n   ") for number, part in numbered)
        case "tableRow":
            return " | ".join(parts)
        case "table" | "listItem":
            return "\n".join(parts)
    if not parts:  # a mention, emoji, status or link card
        return str(attrs.get("text") or attrs.get("url") or attrs.get("shortName") or "")
    return ("" if node.type in _INLINE_PARENTS else "\n\n").join(parts)
