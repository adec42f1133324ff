"""Write the command and library references from the code: `python docs/generate.py`.

Each page keeps what stands above MARK. To change the rest, edit the help texts and docstrings.
"""

import dataclasses
import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import click

import stilltrue
from stilltrue.cli import main

DOCS = Path(__file__).parent
MARK = "<!-- The rest is written by docs/generate.py. -->\n"
# Each section of commands, with the modules of `stilltrue.cli` that define them.
SECTIONS = {
    "Putting words in": ("work", "demo"),
    "Reading": ("recall",),
    "Deciding": ("decisions", "upkeep"),
    "Serving": ("serve", "people", "hooks", "service", "chat"),
    "Safekeeping": ("keeping",),
    "Sleep": ("sleep",),
    "Lived memory": ("lived",),
    "Measuring": ("evaluate",),
}
# Verbs come in the order of the source, and each of these opens a section.
OPENS = {
    "close": "Users and spaces",
    "add": "Putting words in",
    "search": "Reading",
    "confirm": "Deciding",
    "forecast": "Upkeep",
    "export": "Safekeeping and tokens",
}
EXPLAINED_ONCE = {"--store", "--user", "--space", "--json"}


def one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def options(command: click.Command) -> list[str]:
    lines = []
    for option in command.params:
        if isinstance(option, click.Option) and not EXPLAINED_ONCE & set(option.opts):
            choices = "|".join(getattr(option.type, "choices", ()))
            value = "" if option.is_flag else choices or option.metavar or ""
            usage = f"{', '.join(option.opts)} {value}".strip()
            lines.append(f"  - `{usage}`: {one_line(option.help)}")
    return lines


def entry(name: str, command: click.Command, inherited: list[str]) -> Iterator[str]:
    """`inherited` are the options that its group has listed, since all its commands take them."""
    context, children = click.Context(command), getattr(command, "commands", {})
    usage = [name, *(piece for p in command.params for piece in p.get_usage_pieces(context))]
    usage += ["[--json]" for p in command.params if "--json" in p.opts]
    yield f"- `{' '.join(usage)}`: {one_line(command.help)}"
    theirs = [options(child) for child in children.values()]
    shared = [line for first in theirs[:1] for line in first if all(line in t for t in theirs)]
    yield from (line for line in options(command) + shared if line not in inherited)
    for child, each in children.items():
        yield from entry(f"{name} {child}", each, shared)


def command_reference() -> Iterator[str]:
    titles = {module: title for title, modules in SECTIONS.items() for module in modules}
    sections = {title: [] for title in SECTIONS}
    for name, command in sorted(main.commands.items()):
        module = command.callback.__module__.rpartition(".")[2]
        sections[titles[module]] += entry(name, command, [])
    for title, lines in sections.items():
        yield from ("", f"## {title}", "", *lines)


def signature(function: object) -> str:
    """Without `self` and the types, which an editor shows."""
    full = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in full.parameters.values() if p.name != "self"]
    return str(inspect.Signature(bare)).replace("'", '"')


def result(function: object) -> str:
    written = inspect.formatannotation(inspect.signature(function).return_annotation)
    return "" if written == "None" else " -> " + re.sub(r"\w+\.|'", "", written)


def members(owner: type, opens: dict[str, str]) -> Iterator[str]:
    for name, member in vars(owner).items():
        if name.startswith("_"):
            continue
        if name in opens:
            yield from ("", f"### {opens[name]}", "")
        usage = name if isinstance(member, property) else name + signature(member) + result(member)
        yield f"- `{usage}`: {one_line(member.__doc__)}"


def library_reference() -> Iterator[str]:
    memory = stilltrue.Memory
    yield from ("", "## Verbs", "", f"`Memory{signature(memory.__init__)}`", "")
    yield from (inspect.getdoc(memory.__init__), "")
    yield f"`AsyncMemory`: {one_line(stilltrue.AsyncMemory.__doc__)}"
    yield from members(memory, OPENS)
    yield from ("", "## `Lived` verbs", "", *members(stilltrue.Lived, {}))
    public = {name: getattr(stilltrue, name) for name in stilltrue.__all__}
    yield from ("", "## Records", "")
    for name, record in public.items():
        if dataclasses.is_dataclass(record):
            names = [field.name for field in dataclasses.fields(record)]
            yield f"- `{name}`: {', '.join(names)}"
    yield from ("", "## Errors", "")
    for name, error in public.items():
        if issubclass(error, Exception):
            yield f"- `{name}({error.__base__.__name__})`: {one_line(error.__doc__)}"


def pages() -> dict[Path, str]:
    """What each reference should hold."""
    found = {}
    for name, lines in (("commands.md", command_reference()), ("library.md", library_reference())):
        head, _ = (DOCS / name).read_text("utf-8").split(MARK)
        found[DOCS / name] = head + MARK + "\n".join(lines) + "\n"
    return found


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
