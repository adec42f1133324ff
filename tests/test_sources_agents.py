"""Reading Claude Code and Codex transcripts."""

from pathlib import Path

import pytest
import zstandard
from test_sources import Json, column, dump, read_as

from stilltrue.importers.conversation import Conversation


def lines(*rows: object) -> bytes:
    return b"".join(dump(row) + b"\n" for row in rows)


def event(key: str, content: object, role: str = "user", **fields: object) -> Json:
    message = {"id": "m", "role": role, "content": content}
    return {"type": role, "sessionId": "s", "uuid": key, "message": message, **fields}


def queued(prompt: str, **fields: object) -> Json:
    attachment = {"type": "queued_command", "prompt": prompt, **fields}
    return {"type": "attachment", "sessionId": "s", "uuid": "z", "attachment": attachment}


@pytest.mark.parametrize(
    "row",
    [
        event("x", [{"type": "tool_result", "content": "x"}, {"type": "text", "text": "x"}]),
        event("x", [{"type": "document", "text": "x"}]),
        event("x", "x", isMeta=True),
        event("x", "x", isSidechain=True),
        event("x", "x", isCompactSummary=True),
        event("x", "x", promptSource="system"),
        event("x", "x", origin={"kind": "peer"}),
        event("x", "API Error", "assistant", isApiErrorMessage=True),
        event("x", "<command-name>/model</command-name> x"),
        event("x", "<local-command-stdout>x</local-command-stdout>"),
        event("x", "<system-reminder>never closed"),
        event("x", "<user-prompt-submit-hook>x</user-prompt-submit-hook>"),
        event("x", "<some-new-wrapper>x</some-new-wrapper>"),
        event("x", "[Request interrupted by user]"),
        event("x", "Stop hook feedback:\nx"),
        event("x", "This session is being continued from x"),
        queued("x", commandMode="task-notification"),
    ],
)
def test_claude_code_keeps_only_what_was_typed(tmp_path: Path, row: Json) -> None:
    [session] = read_as(tmp_path, lines(event("1", "I row."), row))
    assert (session.id, column(session)) == ("claude-code:s", ["I row."])


def test_claude_code_finds_the_prompt_among_injected_text(tmp_path: Path) -> None:
    text = "<ide_selection>x</ide_selection> Fix <div>it</div>.<system-reminder>x</system-reminder>"
    rows = event("1", text), queued("And test."), event("2", "Go", promptSource="sdk")
    [session] = read_as(tmp_path, lines(*rows))
    assert column(session) == ["Fix <div>it</div>.", "And test.", "Go"]
    assert [each.get("origin") for each in session.messages] == [None, None, "tool"]


def test_a_growing_transcript_keeps_its_ids(tmp_path: Path) -> None:
    first = lines(event("1", "Yes"))
    rest = '{"text": "é"}\n'.encode() + lines(
        event("2", "Looking.", "assistant"), event("3", "Done.", "assistant"), event("4", "Yes")
    )
    [whole] = read_as(tmp_path, first + rest, "s.jsonl")
    assert len(whole.messages) == 4
    for end in range(len(rest)):
        part = read_as(tmp_path, first + rest[:end], "s.jsonl")[0]
        assert part == Conversation(whole.id, whole.messages[: len(part.messages)])


def test_a_fork_repeats_the_ids_of_its_history(tmp_path: Path) -> None:
    [parent] = read_as(tmp_path, lines(event("1", "Hi")))
    [fork] = read_as(tmp_path, lines(event("1", "Hi", sessionId="t")))
    assert (fork.id, column(fork, "id")) == ("claude-code:t", column(parent, "id"))


def rollout(kind: str, **payload: object) -> Json:
    return {"timestamp": "2025-03-01T12:00:00Z", "type": kind, "payload": payload}


def item(role: str, text: str) -> Json:
    return rollout("response_item", role=role, content=[{"type": "input_text", "text": text}])


def completed(kind: str, text: str) -> Json:
    done = {"type": kind, "content": [{"type": "Text", "text": text}]}
    return rollout("event_msg", type="item_completed", item=done)


def test_codex_versions_agree(tmp_path: Path) -> None:
    items = lines(
        rollout("session_meta", id="r"),
        item("developer", "x"),
        item("user", "# AGENTS.md instructions\nx"),
        item("user", "<environment_context>x</environment_context>"),
        item("user", "# Context from my IDE setup:\nx\n## My request for Codex:\nI row."),
        item("assistant", "Noted."),
    )
    old = lines(
        rollout("event_msg", type="user_message", message="I row."),
        rollout("event_msg", type="agent_message", message="Noted."),
    )
    new = lines(completed("UserMessage", "I row."), completed("AgentMessage", "Noted."))
    [session] = read_as(tmp_path, items)
    assert (session.id, column(session)) == ("codex:r", ["I row.", "Noted."])
    for data in (items + old, items + new, zstandard.compress(items + new)):
        assert read_as(tmp_path, data) == [session]


def test_codex_sub_agents_are_not_the_user(tmp_path: Path) -> None:
    meta = rollout("session_meta", id="r", source={"subagent": "review"})
    with pytest.raises(ValueError, match="sub-agent"):
        read_as(tmp_path, lines(meta, item("user", "Review this.")))


@pytest.mark.parametrize(
    ("fields", "origin"),
    [
        ({"entrypoint": "claude-vscode"}, None),
        ({"entrypoint": "claude-desktop", "turnOrigin": "human"}, None),
        ({"entrypoint": "claude-desktop", "turnOrigin": "sdk"}, "tool"),
        ({"entrypoint": "sdk-cli"}, "tool"),
    ],
)
def test_a_prompt_typed_in_an_editor_is_the_users(tmp_path: Path, fields: Json, origin) -> None:
    [session] = read_as(tmp_path, lines(event("1", "I row.", promptSource="sdk", **fields)))
    assert session.messages[0].get("origin") == origin


@pytest.mark.parametrize("as_events", [True, False])
def test_codex_drops_the_turns_that_were_rolled_back(tmp_path: Path, as_events: bool) -> None:
    def turn(text: str) -> list[Json]:
        items = [item("user", "<skill>x</skill>"), item("user", text), item("assistant", "Ok")]
        return items + [completed("UserMessage", text), completed("AgentMessage", "Ok")] * as_events

    back = rollout("event_msg", type="thread_rolled_back", num_turns=2)
    rows = [*turn("I row."), *turn("I fly."), *turn("I dive."), back, *turn("I swim.")]
    assert column(read_as(tmp_path, lines(*rows))[0]) == ["I row.", "Ok", "I swim.", "Ok"]
