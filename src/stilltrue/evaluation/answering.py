"""Answer a public set's questions with the user's chat model, from `context`, and grade them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path

from stilltrue import ChatModel, ChatModelError, InputError, Memory
from stilltrue.errors import BadAnswerError
from stilltrue.evaluation.answer_prompts import ANSWER, GRADE, Verdict
from stilltrue.evaluation.exams import OVERALL, SETS, Exam, ExamQuestion
from stilltrue.evaluation.harness import Figure, Tick, share
from stilltrue.evaluation.journal import Journal, Row
from stilltrue.evaluation.stale import BUDGET
from stilltrue.llm.client import Chat
from stilltrue.llm.metered import MeteredLLM
from stilltrue.llm.prompts import Prompt, Shape
from stilltrue.store import Store, open_database

_MOST_OUTAGES = 3


@dataclass(frozen=True, slots=True)
class Run:
    set: str
    out: Path
    model: ChatModel
    judge: ChatModel
    consult: bool = False  # whether the model also helps to build the memory

    @property
    def store(self) -> Path:
        """One for all exams and calls, so that the cap holds for the whole run."""
        return self.out / "memory.db"


@dataclass(frozen=True, slots=True)
class Results:
    figures: list[Figure]  # over the questions that were answered and graded
    questions: int
    failures: list[str]  # the cause, for each of the others


def measure(run: Run, data: Path, limit: int | None, tick: Tick) -> Results:
    try:
        exams = list(islice(SETS[run.set](data), limit))
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{data} does not hold {run.set} as published: {error!r}") from error
    _claim_folder(run)
    with closing(open_database(run.store)) as db:
        examiner = _Examiner(run, Store(db, "examiner"))
        for exam in exams:
            for question, recalled in examiner.recall(exam):
                examiner.examine(question, recalled)
                tick()
    return examiner.results()


def _claim_folder(run: Run) -> None:
    """Saved contexts are reused, so a folder serves one set and one way of remembering."""
    settings = {"set": run.set, "consulted": run.model.model if run.consult else None}
    try:
        run.out.mkdir(parents=True, exist_ok=True)
        path = run.out / "run.jsonl"
        if not path.exists() and any(run.out.iterdir()):
            raise InputError(f"{run.out} holds other files. Name a new folder.")
        journal = Journal(path, *settings)
    except OSError as error:
        raise InputError(f"Cannot write to {run.out}: {error.strerror}") from error
    if not journal.find(settings):
        if path.stat().st_size:
            raise InputError(f"{run.out} holds a run with other settings. Name a new folder.")
        journal.add(settings)


class _Examiner:
    def __init__(self, run: Run, store: Store) -> None:
        self._run = run
        self._model, self._judge = (
            MeteredLLM(store, Chat(model), partial(datetime.now, UTC))
            for model in (run.model, run.judge)
        )
        self._contexts = Journal(run.out / "contexts.jsonl", "id")
        self._answers = Journal(run.out / "answers.jsonl", "id", "model")
        self._verdicts = Journal(run.out / "verdicts.jsonl", "id", "model", "criterion", "judge")
        self._graded: dict[str, list[Verdict]] = defaultdict(list)
        self._failures: list[str] = []
        self._outages: Counter[MeteredLLM] = Counter()  # in a row
        self._questions = 0

    def recall(self, exam: Exam) -> Iterator[tuple[ExamQuestion, Row]]:
        """A context is saved when its question is due: by a retry, the memory knows the future."""
        run, told, fault = self._run, 0, None
        with Memory(run.store, exam.id, llm=run.model if run.consult else False) as memory:
            for due, sitting in enumerate(exam.sittings, 1):
                for number, question in enumerate(sitting.questions, 1):
                    row: Row = {"id": f"{exam.id}/{due}/{number}"}
                    if saved := self._contexts.find(row):
                        yield question, saved
                        continue
                    if told < due and not fault:
                        told, fault = due, _tell(memory, exam, range(told, due))
                    if fault:
                        row["error"] = fault
                    else:
                        row["context"] = memory.context(question.text, BUDGET, sitting.at).text
                        row |= {"today": f"{sitting.at:%Y-%m-%d}", "user": exam.person}
                    yield question, self._contexts.add(row)

    def examine(self, question: ExamQuestion, recalled: Row) -> None:
        self._questions += 1
        rows = list(self._steps(question, recalled))
        if "error" in rows[-1]:
            self._failures.append(rows[-1]["error"])
            return
        verdicts = [row["verdict"] for row in rows if "verdict" in row]
        for place, criterion in enumerate(question.criteria):
            for group in criterion.groups:
                self._graded[group].append(verdicts[min(place, len(verdicts) - 1)])

    def results(self) -> Results:
        graded = self._graded
        names = [OVERALL, *sorted(graded.keys() - {OVERALL})]
        figures = [share(name, (v == "correct" for v in graded[name])) for name in names]
        for miss in ("wrong", "no answer"):
            figures.append(share(f"{OVERALL}, {miss}", (v == miss for v in graded[OVERALL])))
        return Results([f for f in figures if f.cases], self._questions, self._failures)

    def _steps(self, question: ExamQuestion, recalled: Row) -> Iterator[Row]:
        """The context, the answer and each verdict, up to the first failure or miss."""
        yield recalled
        if "error" in recalled:
            return
        named = {"id": recalled["id"], "model": self._model.name}
        data = {"recalled": recalled["context"], "today": recalled["today"]}
        data |= {"the user's name": recalled["user"]} if recalled["user"] else {}
        asked = {"question": question.text}
        answer = self._ask(self._answers, named | asked, self._model, ANSWER, data | asked)
        yield answer
        for criterion in question.criteria if "error" not in answer else ():
            row = named | {"criterion": criterion.groups[0], "judge": self._judge.name}
            data = {**asked, **question.reference, "rule": criterion.rule}
            data["answer"] = answer["answer"]
            row = self._ask(
                self._verdicts, row | dict(question.reference), self._judge, GRADE, data
            )
            yield row
            if row.get("verdict") != "correct":
                return

    def _ask(
        self, journal: Journal, row: Row, llm: MeteredLLM, prompt: Prompt[Shape], data: Row
    ) -> Row:
        if saved := journal.find(row):
            return saved
        try:
            row = journal.add(row | llm.ask(prompt, data).model_dump())
        except ChatModelError as error:
            row = journal.add(row | {"error": str(error)})
            self._outages[llm] += not isinstance(error, BadAnswerError)
            if self._outages[llm] == _MOST_OUTAGES:
                raise ChatModelError(f"{error} The same command goes on from here.") from None
        else:
            self._outages[llm] = 0
        return row


def _tell(memory: Memory, exam: Exam, numbers: range) -> str | None:
    """Returns the cause, if the memory could not read it all. The ids make a repeat add nothing."""
    for number in numbers:
        sitting = exam.sittings[number]
        messages = [{"id": str(place), **turn} for place, turn in enumerate(sitting.messages)]
        memory.add(messages, str(number), sitting.at)
    return next((failure.error for failure in memory.consolidate().failed), None)
