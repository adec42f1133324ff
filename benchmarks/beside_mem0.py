"""Time stilltrue beside its bare embedder and Mem0, on the same LoCoMo turns and questions.

Set up, from the root of the repository:

    python -m venv benchmarks/.venv
    . benchmarks/.venv/bin/activate
    pip install torch==2.13.0    # first, and the CPU build: see pytorch.org for your platform
    pip install -e . -r benchmarks/requirements.txt
    python -m spacy download en_core_web_sm
    python benchmarks/beside_mem0.py DATA    # the folder that holds locomo/locomo.json

The spaCy model comes from GitHub. Without access to it, take conda-forge's build:

    micromamba create -y -p model -c conda-forge --no-deps spacy-model-en_core_web_sm=3.8.0
    mv model/en_core_web_sm* benchmarks/.venv/lib/python3.*/site-packages/ && rm -r model

Mem0's BM25 needs fastembed, and the stop words of Qdrant/bm25 on the Hugging Face Hub. If those
cannot be had, spaCy's stop words stand in and the output says so. No chat model is called.
"""

import os
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

# These are read on import. MEM0_DIR keeps Mem0 out of the user's own ~/.mem0.
os.environ["MEM0_TELEMETRY"] = "False"
os.environ["MEM0_DIR"] = str(Path(gettempdir()) / "stilltrue-beside-mem0")
os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"

import mem0
import spacy
from fastembed import SparseTextEmbedding
from huggingface_hub import hf_hub_download
from mem0.utils.spacy_models import get_nlp_full, get_nlp_lemma
from options import parser_for, positive
from sentence_transformers import SentenceTransformer
from spacy.lang.en.stop_words import STOP_WORDS

from stilltrue import StilltrueError
from stilltrue.evaluation import locomo
from stilltrue.evaluation.harness import load, scratch_memory, share
from stilltrue.models.embedder import Embedder
from stilltrue.models.hub import EMBEDDER

K = 10
DIMS = 384
BM25 = "Qdrant/bm25"
USER = "reader"

Turn = dict[str, Any]
Search = Callable[[str], list[str]]  # from a question to the ids of what was found


@dataclass(frozen=True)
class Conversation:
    sessions: Sequence[tuple[str, list[Turn]]]
    questions: Sequence[tuple[str, set[str]]]

    @property
    def texts(self) -> list[str]:
        return [turn["content"] for _, turns in self.sessions for turn in turns]


@dataclass
class Results:
    """What has been measured so far, by the name of its row."""

    storing: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    searching: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    recalls: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    @contextmanager
    def time_storing(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.storing[name] += time.perf_counter() - start

    def ask(
        self, name: str, search: Search, conversation: Conversation, ids: dict[str, str]
    ) -> None:
        """`ids` gives the system's own id for each of LoCoMo's turn ids."""
        for question, evidence in conversation.questions:
            start = time.perf_counter()
            found = search(question)
            self.searching[name].append(time.perf_counter() - start)
            recalled = sum(ids.get(turn) in found for turn in evidence)
            self.recalls[name].append(recalled / len(evidence))


def run_embedder(
    name: str, embed: Callable[[list[str]], object], conversation: Conversation, results: Results
) -> None:
    texts = conversation.texts
    with results.time_storing(name):
        embed(texts)


def run_stilltrue(conversation: Conversation, results: Results) -> None:
    with scratch_memory(embedder=EMBEDDER.name) as memory:
        ids = {}
        with results.time_storing("stilltrue add by session + index"):
            for session, turns in conversation.sessions:
                for turn, episode in zip(turns, memory.add(turns, session), strict=True):
                    ids[turn["id"]] = episode.id
            memory.index()

        def search(question: str, **options: Any) -> list[str]:
            return [hit.id for hit in memory.search(question, **options)]

        results.ask("stilltrue, episodes", partial(search, k=K, kind="episode"), conversation, ids)
        results.ask("stilltrue, default search", search, conversation, ids)


def run_stilltrue_by_turn(conversation: Conversation, results: Results) -> None:
    name = "stilltrue add by turn + index"
    with scratch_memory(embedder=EMBEDDER.name) as memory, results.time_storing(name):
        for session, turns in conversation.sessions:
            for turn in turns:
                memory.add([turn], session)
        memory.index()


def run_mem0(
    bm25: SparseTextEmbedding, named: bool, conversation: Conversation, results: Results
) -> None:
    """`named` puts the speaker in the text: stilltrue ranks by `name`, and Mem0 only stores it."""
    name = 'Mem0, "speaker: text"' if named else "Mem0, same text"
    with scratch_mem0(bm25) as memory:
        ids = {}
        with results.time_storing(name):
            for _, turns in conversation.sessions:
                messages = [mem0_message(turn, named) for turn in turns]
                added = memory.add(messages, user_id=USER, infer=False)["results"]
                for turn, record in zip(turns, added, strict=True):
                    ids[turn["id"]] = record["id"]

        def search(question: str) -> list[str]:
            found = memory.search(question, top_k=K, filters={"user_id": USER})
            return [record["id"] for record in found["results"]]

        results.ask(name, search, conversation, ids)
        require_bm25(memory, conversation.texts)


def mem0_message(turn: Turn, named: bool) -> dict[str, str]:
    content = f"{turn['name']}: {turn['content']}" if named else turn["content"]
    return {"role": turn["role"], "name": turn["name"], "content": content}


@contextmanager
def scratch_mem0(bm25: SparseTextEmbedding) -> Iterator[mem0.Memory]:
    with TemporaryDirectory() as folder:
        embedder = {
            "model": EMBEDDER.name,
            "embedding_dims": DIMS,
            "model_kwargs": {"device": "cpu"},
        }
        store = {"path": f"{folder}/qdrant", "on_disk": True, "embedding_model_dims": DIMS}
        memory = mem0.Memory.from_config(
            {
                "embedder": {"provider": "huggingface", "config": embedder},
                "vector_store": {"provider": "qdrant", "config": store},
                "llm": {"provider": "openai", "config": {"api_key": "never-used"}},
                "history_db_path": f"{folder}/history.db",
            }
        )
        # Each instance would otherwise load its encoders during the first timed `add`.
        memory.vector_store._bm25_encoder = bm25
        memory.embedding_model.embed("Warm up.")
        try:
            yield memory
        finally:
            memory.vector_store.client.close()
            memory.close()


def load_bm25() -> tuple[SparseTextEmbedding, str]:
    """The encoder that Mem0 would load, or the nearest to it, and a line that says which."""
    try:
        hf_hub_download(BM25, "english.txt")  # fails at once, where fastembed would keep retrying
    except OSError as error:
        # BM25 has no weights: the stop words are all that fastembed reads from the download.
        with TemporaryDirectory() as empty:
            encoder = SparseTextEmbedding(BM25, specific_model_path=empty, stopwords=STOP_WORDS)
        reason = f"which could not be downloaded ({type(error).__name__})"
        return encoder, f"on, but with SPACY'S STOP WORDS in place of those of {BM25}, {reason}"
    return SparseTextEmbedding(BM25), f"on, with {BM25}"


def require_spacy() -> None:
    """Without spaCy, Mem0 logs a warning and goes on with no lemmas and no entities."""
    if not (spacy.util.is_package("en_core_web_sm") and get_nlp_lemma() and get_nlp_full()):
        sys.exit("Mem0's spaCy is off: en_core_web_sm does not load. See --help for the set-up.")


def require_bm25(memory: mem0.Memory, texts: Sequence[str]) -> None:
    """Mem0 swallows BM25's errors in `add` and in `search`, so look at what both produced."""
    store = memory.vector_store
    points, _ = store.client.scroll(store.collection_name, limit=len(texts), with_vectors=True)
    if not all(isinstance(point.vector, dict) and "bm25" in point.vector for point in points):
        sys.exit("Mem0's BM25 is off: some turns were stored without a sparse vector.")
    found = memory.search(max(texts, key=len), filters={"user_id": USER}, explain=True)
    if not any(record["score_details"]["bm25_score"] for record in found["results"]):
        sys.exit("Mem0's BM25 is off: a stored turn's own words earned no keyword score.")


def report(results: Results, turns: int, references: Sequence[str]) -> None:
    fastest = min(results.storing[name] for name in references)
    print(f"\n{'Storing':<36}{'turns/s':>10}  share of the faster bare embedder")
    for name, seconds in results.storing.items():
        print(f"{name:<36}{turns / seconds:>10.1f}  {fastest / seconds:.1%}")
    print(f"\n{'Searching':<36}{'median ms':>10}  recall@{K} (95% interval)")
    for name, times in results.searching.items():
        recall = share(name, results.recalls[name])
        print(
            f"{name:<36}{statistics.median(times) * 1000:>10.1f}  "
            f"{recall.value:.3f} ({recall.low:.3f} to {recall.high:.3f})"
        )
    print("\nNeither system derives facts here: stilltrue does not consolidate, and with")
    print("infer=False Mem0 links no entities, so its entity boost has nothing to match.")


def main() -> None:
    parser = parser_for(__doc__, "locomo/locomo.json")
    parser.add_argument("--limit", type=positive, help="conversations to use (default: all)")
    parser.add_argument("--questions", type=positive, help="for each conversation (default: all)")
    options = parser.parse_args()
    conversations = [
        Conversation(list(locomo.sessions(sample)), locomo.questions(sample)[: options.questions])
        for sample in load(options.data / "locomo/locomo.json")[: options.limit]
    ]

    require_spacy()
    bm25, bm25_state = load_bm25()
    transformer = SentenceTransformer(EMBEDDER.name, device="cpu")
    embedders: dict[str, Callable[[list[str]], object]] = {
        "bare embedder, stilltrue": Embedder(EMBEDDER).embed,
        "bare embedder, sentence-transformers": transformer.encode,
    }
    runs: list[Callable[[Conversation, Results], None]] = [
        *(partial(run_embedder, name, embed) for name, embed in embedders.items()),
        run_stilltrue,
        run_stilltrue_by_turn,
        partial(run_mem0, bm25, False),
        partial(run_mem0, bm25, True),
    ]

    warm_up = Conversation(conversations[0].sessions[:2], conversations[0].questions[:5])
    for run in runs:
        run(warm_up, Results())
    results = Results()
    # Taking turns spreads any drift in the machine's speed over all the systems.
    for number, conversation in enumerate(conversations, 1):
        print(f"Conversation {number} of {len(conversations)}", file=sys.stderr)
        for run in runs:
            run(conversation, results)

    turns = sum(len(conversation.texts) for conversation in conversations)
    questions = sum(len(conversation.questions) for conversation in conversations)
    packages = ("stilltrue", "mem0ai", "sentence-transformers", "torch", "onnxruntime")
    print(", ".join(f"{package} {version(package)}" for package in packages))
    print(f"{turns:,} turns, {questions:,} questions, {os.cpu_count()} CPUs, {EMBEDDER.name}")
    print("Mem0: add(infer=False) by session, local Qdrant on disk, telemetry off")
    print(f"Mem0's spaCy: on, with en_core_web_sm {version('en_core_web_sm')}")
    print(f"Mem0's BM25: {bm25_state}")
    report(results, turns, list(embedders))


if __name__ == "__main__":
    try:
        main()
    except StilltrueError as error:
        sys.exit(str(error))
