"""The manual matches the code, and its examples work."""

import json
import re
import runpy
import shlex
import zipfile
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import stilltrue
from stilltrue.cli import main

DOCS = Path(__file__).parent.parent / "docs"
PAGES = [*sorted(DOCS.glob("*.md")), DOCS.parent / "README.md"]
VERBS = [name for name in dir(stilltrue.Memory) if not name.startswith("_")]


def commands(group, prefix=""):
    for name, command in group.commands.items():
        yield f"{prefix}{name}", command
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")


def test_every_command_is_listed_and_every_option_is_on_a_page_that_names_it():
    pages = {path.name: path.read_text(encoding="utf-8") for path in DOCS.glob("*.md")}
    for name, command in commands(main):
        assert f"`{name}" in pages["commands.md"], name
        own = "".join(p for p in pages.values() if f"`{name}" in p or f"stilltrue {name}" in p)
        for option in (o for param in command.params for o in param.opts if o.startswith("--")):
            assert re.search(rf"{option}\b", own), (name, option)


def test_every_public_name_is_documented():
    page = (DOCS / "library.md").read_text(encoding="utf-8")
    for name in [*stilltrue.__all__, *VERBS]:
        assert f"`{name}" in page, name
    assert all(getattr(stilltrue, name) for name in stilltrue.__all__)


def test_every_link_in_the_docs_leads_somewhere():
    for page in [*PAGES, DOCS.parent / "CHANGELOG.md"]:
        for target, anchor in re.findall(r"]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in slugs, (page.name, target, anchor)


def test_the_generated_references_are_up_to_date():
    for path, text in runpy.run_path(str(DOCS / "generate.py"))["pages"]().items():
        assert path.read_text("utf-8") == text, "Run `python docs/generate.py`."
        assert not re.search(r"`: *$", text, re.MULTILINE), "A help text or docstring is missing."


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def shell_lines(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def test_every_command_that_the_manual_shows_exists_with_those_options():
    for page in PAGES:
        inline = re.findall(r"`(stilltrue [a-z][^`]*)`", page.read_text("utf-8"))
        for program, *words in [*shell_lines(page), *map(shlex.split, inline)]:
            command = main
            if program != "stilltrue":
                continue
            while words and isinstance(command, click.Group):
                assert words[0] in command.commands, (page.name, words)
                command = command.commands[words.pop(0)]
            known = {option for param in command.params for option in param.opts}
            assert {word for word in words if word.startswith("--")} <= known, (page.name, words)


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Types a page's commands in an empty folder. Yields each with what it printed."""
    monkeypatch.chdir(tmp_path)

    def typed(name, id=None):
        for program, *words in shell_lines(DOCS / name):
            if program == "export":
                monkeypatch.setenv(*words[0].split("="))
            elif program == "unset":
                monkeypatch.delenv(words[0])
            elif words[0] != "serve":  # it runs until stopped, and has tests of its own
                assert program == "stilltrue"
                arguments = [id() if w == "ID" else w.replace("~", str(tmp_path)) for w in words]
                result = CliRunner().invoke(main, arguments, catch_exceptions=False)
                assert result.exit_code == 0, (name, words, result.output)
                yield " ".join(words), result.output

    return typed


def test_the_tutorial_does_what_it_says(follow):
    def running():
        with stilltrue.Memory() as memory:
            return memory.facts("doubted", since="2026-01-11", before="2026-01-13")[0].id

    def statuses(listing):
        """Of the home and the running, known by their days, since a model words them."""
        return [set(re.findall(rf" {day} +(\w+)", listing)) for day in ("2026-01-10", "2026-01-12")]

    printed = list(follow("tutorial.md", running))
    first, changed, confirmed = [out for typed, out in printed if typed.startswith("facts")]
    assert statuses(first) == [{"current"}, {"current"}]
    assert statuses(changed) == [{"superseded"}, {"doubted"}]
    assert statuses(confirmed) == [set(), {"current"}]
    last = {typed.split()[0]: out for typed, out in printed}
    assert last["context"].startswith("Warning") and "crutches" in last["context"]
    assert "crutches" in last["why"] and "Bristol" in last["search"]
    with stilltrue.Memory("tutorial.db", create=False) as memory:
        assert not memory.facts(None)


def test_the_commands_of_the_job_pages_work(follow, tmp_path, memory):
    (tmp_path / "Downloads").mkdir()
    with zipfile.ZipFile(tmp_path / "Downloads/export.zip", "w") as export:
        export.writestr("chat.json", json.dumps([{"role": "user", "content": "I keep bees."}]))
    (tmp_path / "journal.md").write_text("## 2026-03-01\n\nI play the oboe.")
    saved = {"results": [{"id": "1", "memory": "Likes chess", "user_id": "ada"}]}
    (tmp_path / "ada.json").write_text(json.dumps(saved))
    for name in ("importing", "from-mem0", "healing", "privacy", "sleep", "safekeeping"):
        assert list(follow(f"{name}.md")), name
    assert len({fact.sources for fact in memory.facts()}) == 2  # the chat and the journal
    assert [fact.basis for fact in memory.scoped("ada").facts()] == ["reported"]
    for copy in ("restored.db", "copy.db"):
        with stilltrue.Memory(copy, create=False) as other:
            assert other.facts() == memory.facts()


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_python_examples_work(page, tmp_path, monkeypatch, capsys):
    """Those for another product's client are only compiled."""
    monkeypatch.chdir(tmp_path)
    for source in blocks(page, "python"):
        code = compile(source, page.name, "exec")
        if "from stilltrue import" in source:
            exec(code, {})
            assert capsys.readouterr().out.strip()
