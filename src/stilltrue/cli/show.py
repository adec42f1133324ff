"""How facts, hits and explanations look on a terminal."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING

import click

from stilltrue import Erasure, Explanation, Fact, Forgotten, Hit, Question, Quote
from stilltrue.records.sleep import Grounds, Inference
from stilltrue.records.times import day

if TYPE_CHECKING:
    from stilltrue.evaluation.harness import Figure

_COLOURS = {"current": "green", "doubted": "yellow", "superseded": "red", "quarantined": "magenta"}
_UNRATED = {"episode": "said", "summary": "summary"}
_ASKED = {
    "previous": "the turn before", "this": "its own message", "named": "what it named",
    "instead": "what it replaced", "next": "the next turn", "off": "off the record",
    "so_far": "the conversation so far", "whole": "the whole conversation",
}  # fmt: skip
_MOST_LISTED = 20
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Imported text must not be able to drive the terminal."""
    return _CONTROL.sub("\ufffd", text)


def heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _row(id: str, at: datetime, label: str, text: str) -> None:
    where = click.style(f"{id}  {day(at):10}", dim=True)
    status = click.style(f"{label:<11}", fg=_COLOURS.get(label))
    click.echo(f"{where}  {status} {inert(' '.join(text.split()))}")


def fact(fact: Fact | Inference) -> None:
    if isinstance(fact, Inference):
        about = ", ".join(filter(None, (fact.kind, fact.facet, fact.speaker)))
        _row(fact.id, fact.at, fact.status, f"{fact.text} ({about})")
        return
    notes = [fact.speaker, fact.locked and "locked", fact.implied_by and "a guess"]
    notes += [
        fact.basis == "reported"
        and f"{'found' if fact.is_finding else 'reported'} by {fact.author}",
        fact.merged_into and "merged",
    ]
    _row(fact.id, fact.said_at, fact.status, fact.text + "".join(f" ({n})" for n in notes if n))
    if fact.status == "quarantined" and (claim := fact.failing_claim):
        click.echo(f'  The sources do not support "{inert(claim.text)}" (score {claim.score:.2f}).')


def hit(hit: Hit) -> None:
    text = hit.text[:300] + "…" * (len(hit.text) > 300)
    _row(
        hit.id, hit.at, hit.status or _UNRATED[hit.kind], _cited(text, hit.citation or hit.borrowed)
    )


def _cited(text: str, citation: str | None) -> str:
    return f"{text} ({citation})" if citation else text


def _quote(quote: Quote) -> None:
    _row(quote.episode, quote.at, "said", _cited(f'"{quote.text}"', quote.citation))


def question(question: Question) -> None:
    _row(question.id, question.at, question.kind, question.text)
    for quote in question.quotes:
        if quote.text != question.text:
            _quote(quote)
    click.secho(inert(f"  {question.reason}"), dim=True)


def amount_hidden(request: Forgotten) -> str:
    counts = {"message": len({q.episode for q in request.hidden}), "fact": len(request.facts)}
    return "words of " + " and ".join(f"{n} {noun}{'s' * (n != 1)}" for noun, n in counts.items())


def forgotten(request: Forgotten, words: bool) -> None:
    asked = _ASKED.get(request.asks or "", "withheld by an earlier version")
    _row(request.id, request.at, "forgotten", f"{asked}: {amount_hidden(request)}")
    for quote in request.hidden if words else ():
        click.echo(inert(f'  "{" ".join(quote.text.split())[:300]}"'))
    if request.facts:
        click.secho(f"  {' '.join(request.facts)}", dim=True)


def erasure(going: Erasure) -> None:
    click.echo(
        f"This destroys {len(going.episodes):,} message(s) and {len(going.facts):,} fact(s), "
        f"and removes words from {len(going.redacted):,} other message(s)."
    )
    if going.elsewhere:
        click.echo(f"It also reaches {going.elsewhere:,} message(s) in other spaces.")
    for episode in (*going.episodes, *going.redacted)[:_MOST_LISTED]:
        _row(episode.id, episode.at, episode.role, episode.text)
    for each in going.facts[:_MOST_LISTED]:
        fact(each)


def tally(facts: Iterable[Fact]) -> str:
    counts = Counter(fact.status for fact in facts)
    return ", ".join(f"{count:,} {status}" for status, count in counts.most_common()) or "none"


def _grounds(why: Grounds) -> None:
    fact(why.inference)
    click.echo(inert(f"By {why.inference.author}: {why.reason}"))
    if why.original:
        click.echo(inert(f"Before it was reworded: {why.original}"))
    heading("Rests on")
    for each in why.facts:
        fact(each)
    for quote in why.quotes:
        _quote(quote)


def explanation(why: Explanation | Grounds) -> None:
    if isinstance(why, Grounds):
        _grounds(why)
        return
    about = why.fact
    fact(about)
    click.echo(inert(f"{about.kind}, {about.topic}, about {about.subject}, by {about.author}"))
    for title, quotes in (("Said", why.quotes), ("Said later", why.causes)):
        if quotes:
            heading(title)
        for quote in quotes:
            _quote(quote)
    if why.corrects:
        heading("Corrects")
    for earlier in why.corrects:
        fact(earlier)
    heading("Gate")
    for claim in about.claims:
        verdict = "passed" if claim.supported else "failed"
        click.echo(f"{claim.score:.2f}  {verdict} ({claim.check})  {inert(claim.text)}")
    heading("History")
    for event in why.history:
        odds = "" if event.probability is None else f" (p = {event.probability:.2f})"
        reason = event.reason and f": {event.reason}"
        click.echo(inert(f"{day(event.at):10}  {event.action} ({event.actor}){reason}{odds}"))
    if why.path:
        heading("Activation path")
        click.echo(inert("\n".join(why.path)))
    if why.implies:
        heading("Suggests (never shown as fact)")
    for guess in why.implies:
        click.echo(inert(guess.text))


def figures(measured: "list[Figure]", width: int) -> None:
    for f in measured:
        click.echo(f"{f.name:<{width}}  {f.value:.3f}  ({f.low:.2f} to {f.high:.2f}, n={f.cases})")
