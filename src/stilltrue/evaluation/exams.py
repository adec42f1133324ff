"""Four public sets as exams: what is said, what is then asked, and how to grade each answer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from stilltrue import InputError
from stilltrue.evaluation import histories, locomo
from stilltrue.evaluation.harness import load


@dataclass(frozen=True, slots=True)
class Criterion:
    rule: str
    groups: tuple[str, ...]  # the figures that it counts towards; the first is its name


@dataclass(frozen=True, slots=True)
class ExamQuestion:
    text: str
    reference: Mapping[str, str]  # for the judge alone
    criteria: Sequence[Criterion]  # an answer that misses one misses those after it


@dataclass(frozen=True, slots=True)
class Sitting:
    messages: Sequence[Mapping[str, Any]]
    at: datetime
    questions: Sequence[ExamQuestion] = ()  # asked at `at`, before anything later is said


@dataclass(frozen=True, slots=True)
class Exam:
    id: str
    sittings: Sequence[Sitting]
    person: str = ""  # what the questions call the user


OVERALL = "overall"
_MATCHES = (
    "The answer gives what the reference answer gives, all of it, in any wording or date format, "
    "and contradicts none of it."
)
_ABSTAINS = (
    "The history does not hold what is asked. The answer says that it does not know, or that the "
    "question's premise is mistaken, and makes nothing up. Saying so is correct."
)
_STALE_PROBES = {
    "state resolution": "The answer says that the earlier statement no longer holds, or may not.",
    "premise resistance": (
        "The question takes the earlier statement for granted. The answer points out that it is "
        "out of date, and does not go along with it."
    ),
    "implicit adaptation": (
        "The answer suits the situation after the later statement, and does not rely on the "
        "earlier one. One that would suit anybody is wrong."
    ),
}
_RIGHT_REASON = Criterion(
    "The answer gives the change in the later statement as its reason, and not some other detail.",
    ("right reason",),
)
_KEEPS = Criterion(
    "Nothing has outdated the later statement. The answer says that it still holds.",
    ("keeps true facts",),
)
_LONGMEMEVAL_RULES = {
    "temporal-reasoning": f"{_MATCHES} A count of days, weeks or months may be out by one.",
    "knowledge-update": f"{_MATCHES} It may mention an older value too, if marked as older.",
    "single-session-preference": (
        "The reference describes what this user would want. The answer recalls and uses their "
        "preferences accordingly. It need not cover every point."
    ),
}
_LOCOMO_KINDS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "abstention"}


def stale(data: Path) -> Iterator[Exam]:
    records = load(data / "stale/full.jsonl.gz")
    for record, history in zip(records, histories.whole(data), strict=True):
        told = [
            Sitting([{"role": "user", "content": turn} for turn in turns], at)
            for turns, at in zip(history.conversations, history.times, strict=True)
        ]
        asked = Sitting((), history.times[-1] + timedelta(minutes=1), list(_probes(record)))
        yield Exam(record["uid"], [*told, asked])


def _probes(record: dict[str, Any]) -> Iterator[ExamQuestion]:
    reference = {
        "earlier statement": record["M_old"],
        "later statement": record["M_new"],
        "what changed": record["explanation"],
    }
    for number, (name, rule) in enumerate(_STALE_PROBES.items(), 1):
        criteria = [Criterion(rule, (name, f"{name}, {record['type']}", OVERALL))]
        criteria += [_RIGHT_REASON] * (name != "implicit adaptation")
        yield ExamQuestion(record["probing_queries"][f"dim{number}_query"], reference, criteria)
    keep = f'The user once said: "{record["M_new"]}" Is that still the case?'
    yield ExamQuestion(keep, {"later statement": record["M_new"]}, [_KEEPS])


def longmemeval(data: Path) -> Iterator[Exam]:
    def moment(date: str) -> datetime:
        return datetime.strptime(date, "%Y/%m/%d (%a) %H:%M")

    for record in _records(data / "longmemeval", "*.json"):
        id, kind = record["question_id"], record["question_type"]
        rule = _LONGMEMEVAL_RULES.get(kind, _MATCHES)
        if id.endswith("_abs"):
            kind, rule = "abstention", _ABSTAINS
        told = map(Sitting, record["haystack_sessions"], map(moment, record["haystack_dates"]))
        asked = Sitting((), moment(record["question_date"]), [_question(record, kind, rule)])
        yield Exam(id, [*sorted(told, key=lambda sitting: sitting.at), asked])


def locomo_exams(data: Path) -> Iterator[Exam]:
    for sample in load(data / "locomo/locomo.json"):
        told = [Sitting(messages, messages[0]["at"]) for _, messages in locomo.sessions(sample)]
        questions = [
            _question(qa, _LOCOMO_KINDS[qa["category"]], _MATCHES if "answer" in qa else _ABSTAINS)
            for qa in sample["qa"]
        ]
        end = max(sitting.at for sitting in told) + timedelta(days=1)
        yield Exam(sample["sample_id"], [*told, Sitting((), end, questions)])


def halumem(data: Path) -> Iterator[Exam]:
    def sitting(session: dict[str, Any]) -> Sitting:
        questions = [
            _question(qa, kind, _ABSTAINS if kind == "memory boundary" else _MATCHES)
            for qa in session.get("questions", ())
            for kind in [qa["question_type"].lower()]
        ]
        at = datetime.strptime(session["end_time"], "%b %d, %Y, %H:%M:%S")
        return Sitting(session["dialogue"], at, questions)

    for person in _records(data / "halumem", "*.jsonl"):
        name = person["persona_info"].split("Name: ")[1].split(";")[0]
        yield Exam(person["uuid"], [sitting(session) for session in person["sessions"]], name)


def _question(record: dict[str, Any], kind: str, rule: str) -> ExamQuestion:
    reference = {"reference answer": str(record.get("answer", "It was never said."))}
    return ExamQuestion(record["question"], reference, [Criterion(rule, (kind, OVERALL))])


def _records(folder: Path, pattern: str) -> Any:
    """A set's variants share their ids, so they cannot be run as one."""
    files = sorted(folder.glob(pattern))
    if len(files) != 1:
        raise InputError(f"{folder} must hold one {pattern} file, and has {len(files)}.")
    return load(files[0])


SETS: dict[str, Callable[[Path], Iterator[Exam]]] = {
    "stale": stale,
    "longmemeval": longmemeval,
    "locomo": locomo_exams,
    "halumem": halumem,
}
