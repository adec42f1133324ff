"""ChatGPT: each conversation is a `mapping` of nodes that link to their parents."""

import re
from typing import Any

from stilltrue.importers.conversation import (
    Conversation,
    Skipped,
    Turn,
    active_branch,
    assemble,
    digest,
    oldest_first,
)
from stilltrue.importers.fields import as_dict, as_list, as_text, as_time

# An entity placeholder stands for a name that the sentence needs, so the name is kept.
_ENTITY = re.compile(r'\ue200entity\ue202\["[^"\ue200]*", ?"([^"\ue200]*)"[^\ue200\ue201]*\ue201')
_UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}")
_PLACEHOLDER = re.compile(
    r" ?\ue200[^\ue200\ue201]*\ue201"  # citations and widgets
    r"| ?【[^【】†]*†[^【】]*】"  # older citations
    r"|[\ue200-\ue206]"  # marks around a cited passage
)


def recognises(record: dict[str, Any]) -> bool:
    nodes = record.get("mapping")
    if not isinstance(nodes, dict):
        return False
    # Other products have a `mapping` too, but not these fields.
    return "current_node" in record or any("author" in _message(node) for node in nodes.values())


def read(record: dict[str, Any]) -> Conversation | Skipped:
    if record.get("is_do_not_remember"):
        return Skipped('marked "do not remember" in ChatGPT (is_do_not_remember)')
    turns = _branch(record["mapping"], as_text(record.get("current_node")))
    result = assemble(
        "chatgpt",
        as_text(record.get("conversation_id")) or as_text(record.get("id")),
        turns,
        created=as_time(record.get("create_time")),
        updated=as_time(record.get("update_time")),
        is_whole=True,
    )
    if isinstance(result, Skipped):
        return result
    # "Branch in new chat" copies the messages so far, with their times, into another conversation.
    shared = {
        f"{result.id}:{turn.id}": f"chatgpt:{digest(turn.at, turn.role, turn.text)}"
        for turn in turns
        if turn.at and turn.text.strip() and _UUID.fullmatch(turn.id)
    }
    return result.renamed(shared) if len(set(shared.values())) == len(shared) else result


def _branch(nodes: dict[str, Any], leaf: str) -> list[Turn]:
    turns = {key: _turn(key, _message(node)) for key, node in nodes.items()}
    if parents := _parents(nodes):
        return active_branch(turns, parents, leaf)
    return [turns[key] for key in oldest_first(turns)]


def _parents(nodes: dict[str, Any]) -> dict[str, str]:
    """Links are stated in both directions, and an export may omit either."""
    parents: dict[str, str] = {}
    for key, node in nodes.items():
        for child in as_list(as_dict(node).get("children")):
            if as_text(child) in nodes:
                parents.setdefault(child, key)
        if parent := as_text(as_dict(node).get("parent")):
            parents[key] = parent
    return parents


def _message(node: object) -> dict[str, Any]:
    return as_dict(as_dict(node).get("message"))


def _turn(key: str, message: dict[str, Any]) -> Turn:
    return Turn(
        id=as_text(message.get("id")) or key,
        role=as_text(as_dict(message.get("author")).get("role")),
        text=_prose(as_dict(message.get("content"))) if _is_shown(message) else "",
        at=as_time(message.get("create_time")),
    )


def _is_shown(message: dict[str, Any]) -> bool:
    metadata = as_dict(message.get("metadata"))
    return (
        not metadata.get("is_visually_hidden_from_conversation")
        and not metadata.get("is_user_system_message")
        and message.get("recipient") in (None, "all")  # any other is a tool
        and message.get("channel") in (None, "final")  # any other is reasoning
    )


def _prose(content: dict[str, Any]) -> str:
    if content.get("content_type", "text") not in ("text", "multimodal_text"):
        return ""
    text = "\n".join(filter(None, map(_part, as_list(content.get("parts")))))
    return _PLACEHOLDER.sub("", _ENTITY.sub(r"\1", text))


def _part(part: object) -> str:
    if isinstance(part, dict) and part.get("content_type") == "audio_transcription":
        return as_text(part.get("text"))
    return as_text(part)
