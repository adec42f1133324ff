"""The schema, as named migrations. A released one is never edited: add another."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Dialect:
    """How one database spells what the two do not share."""

    seq: str  # a primary key that counts up
    blob: str
    vector: str
    clustered: str  # ends a table whose rows are stored in the order of its key
    # The statements by which (name, table, operation, condition, message) is refused.
    refuse: Callable[[str, str, str, str, str], list[str]]
    # Also refuses the database's own way to remove rows without a DELETE.
    refuse_wiping: Callable[[str, str], list[str]]
    drop_refusal: str  # takes the name
    word_index: list[str]


def _append_only(sql: Dialect, table: str, fixed: str | None = None) -> list[str]:
    """With `fixed`, the other columns hold words, which an erasure may change."""
    message = f"{table} is append-only"
    rules = [("delete", "DELETE", "TRUE"), ("update", "UPDATE", "TRUE")]
    if fixed:
        erased = "EXISTS (SELECT 1 FROM erasures x WHERE x.owner = OLD.owner AND x.id = OLD.id)"
        rules[1:] = [("update", f"UPDATE OF {fixed}", "TRUE"), ("edit", "UPDATE", f"NOT {erased}")]
    return sql.refuse_wiping(table, message) + [
        statement
        for name, operation, condition in rules
        for statement in sql.refuse(f"{table}_no_{name}", table, operation, condition, message)
    ]


def tombstone_for(owner: str, digest: str, basis: str, said_at: str) -> str:
    """The condition under which something was rejected, and the user has not said it anew."""
    return f"""EXISTS (SELECT 1 FROM tombstones t
        WHERE t.owner = {owner} AND t.digest = {digest}
          AND ({basis} != 'stated' OR {said_at} <= t.at)
          AND NOT EXISTS (SELECT 1 FROM events e WHERE e.owner = t.owner
                          AND e.decision = t.decision AND e.action = 'undone')
          AND NOT EXISTS (SELECT 1 FROM verdicts v WHERE v.owner = t.owner
                          AND v.decision = t.decision AND v.action = 'undone'))"""


def _inferences(sql: Dialect, log: str) -> list[str]:
    """What sleep derives. A `unit` is a piece of its work."""
    rejected = tombstone_for("NEW.owner", "NEW.id", "'implied'", "0"), "the user rejected this"
    return [
        f"""CREATE TABLE inferences (
            {log}, id TEXT NOT NULL, kind TEXT NOT NULL, facet TEXT NOT NULL, draft TEXT NOT NULL,
            sources TEXT NOT NULL, at BIGINT NOT NULL, occasions INTEGER NOT NULL,
            confirmed_by TEXT, speaker TEXT, space TEXT, unit TEXT NOT NULL, text TEXT NOT NULL,
            author TEXT NOT NULL, UNIQUE (owner, id))""",
        "CREATE INDEX inferences_by_kind ON inferences (owner, kind, confirmed_by)",
        "CREATE INDEX inferences_by_unit ON inferences (owner, unit)",
        f"""CREATE TABLE inference_sources (
            owner BIGINT NOT NULL, id TEXT NOT NULL, source TEXT NOT NULL,
            PRIMARY KEY (owner, source, id),
            FOREIGN KEY (owner, id) REFERENCES inferences (owner, id) ON DELETE CASCADE
            ) {sql.clustered}""",
        "CREATE INDEX inference_sources_by_id ON inference_sources (owner, id)",
        f"""CREATE TABLE inference_units (
            owner BIGINT NOT NULL, unit TEXT NOT NULL, inputs TEXT NOT NULL,
            PRIMARY KEY (owner, unit)) {sql.clustered}""",
        *sql.refuse("inferences_stay_rejected", "inferences", "INSERT", *rejected),
        *sql.refuse("inferences_stay_rejected_if_edited", "inferences", "UPDATE", *rejected),
    ]


def _first(sql: Dialect) -> list[str]:
    """Times are microseconds since 1970, UTC."""
    log = f"seq {sql.seq}, owner BIGINT NOT NULL REFERENCES users (seq)"
    return [
        # `revision` counts writes, `generation` removals, and `models` names the vectors' makers.
        f"""CREATE TABLE users (
            seq {sql.seq}, name TEXT NOT NULL UNIQUE, key TEXT NOT NULL,
            revision BIGINT NOT NULL DEFAULT 0, generation BIGINT NOT NULL DEFAULT 0,
            models TEXT)""",
        """CREATE TABLE tokens (
            digest TEXT PRIMARY KEY, name TEXT NOT NULL, spaces TEXT NOT NULL,
            at BIGINT NOT NULL)""",
        f"""CREATE TABLE episodes (
            {log}, id TEXT NOT NULL, space TEXT, role TEXT NOT NULL, at BIGINT NOT NULL,
            learned_at BIGINT NOT NULL, digest TEXT,
            speaker TEXT, conversation TEXT, parent TEXT, origin TEXT, metadata TEXT, text TEXT,
            UNIQUE (owner, id), UNIQUE (owner, digest))""",
        "CREATE INDEX episodes_by_owner ON episodes (owner, seq)",
        "CREATE INDEX episodes_by_conversation ON episodes (owner, conversation, seq)",
        f"""CREATE TABLE facts (
            {log}, id TEXT NOT NULL, space TEXT, basis TEXT NOT NULL, author TEXT NOT NULL,
            said_at BIGINT NOT NULL, learned_at BIGINT NOT NULL, implied_by TEXT,
            digest TEXT NOT NULL,
            text TEXT, kind TEXT, topic TEXT, subject TEXT, speaker TEXT, valid_from BIGINT,
            expires_at BIGINT, claims TEXT, sensitive DOUBLE PRECISION, critical DOUBLE PRECISION,
            news DOUBLE PRECISION, UNIQUE (owner, id))""",
        "CREATE INDEX facts_by_owner ON facts (owner, seq)",
        "CREATE INDEX facts_by_basis ON facts (owner, implied_by) WHERE implied_by IS NOT NULL",
        # Events hold ids and fixed phrases, and so never need erasing.
        f"""CREATE TABLE events (
            {log}, fact TEXT NOT NULL, action TEXT NOT NULL, at BIGINT NOT NULL,
            recorded_at BIGINT NOT NULL, actor TEXT NOT NULL, reason TEXT NOT NULL, episode TEXT,
            span_start INTEGER, span_end INTEGER, by_fact TEXT, probability DOUBLE PRECISION,
            space TEXT, decision TEXT,
            FOREIGN KEY (owner, fact) REFERENCES facts (owner, id),
            FOREIGN KEY (owner, episode) REFERENCES episodes (owner, id))""",
        "CREATE INDEX events_by_owner ON events (owner, seq)",
        "CREATE INDEX events_by_fact ON events (owner, fact)",
        "CREATE INDEX events_by_episode ON events (owner, episode)",
        "CREATE INDEX events_by_decision ON events (owner, decision) WHERE decision IS NOT NULL",
        # Words that the user asked not to be used. No span means the whole episode.
        f"""CREATE TABLE withheld (
            {log}, episode TEXT NOT NULL, span_start INTEGER, span_end INTEGER,
            FOREIGN KEY (owner, episode) REFERENCES episodes (owner, id))""",
        "CREATE INDEX withheld_by_owner ON withheld (owner, seq)",
        "CREATE INDEX withheld_by_episode ON withheld (owner, episode)",
        f"CREATE TABLE tombstones ({log}, digest TEXT NOT NULL, at BIGINT NOT NULL, decision TEXT)",
        "CREATE INDEX tombstones_by_digest ON tombstones (owner, digest)",
        # The user's decisions on inferences.
        f"""CREATE TABLE verdicts (
            {log}, id TEXT NOT NULL, action TEXT NOT NULL, at BIGINT NOT NULL,
            decision TEXT NOT NULL, kind TEXT NOT NULL, facet TEXT NOT NULL, sources TEXT NOT NULL,
            space TEXT)""",
        "CREATE INDEX verdicts_by_decision ON verdicts (owner, decision)",
        f"CREATE TABLE erasures ({log}, id TEXT NOT NULL, at BIGINT NOT NULL)",
        "CREATE INDEX erasures_by_id ON erasures (owner, id)",
        f"""CREATE TABLE settings (
            {log}, name TEXT NOT NULL, value TEXT NOT NULL, UNIQUE (owner, name, value))""",
        f"""CREATE TABLE uses (
            {log}, id TEXT NOT NULL, count BIGINT NOT NULL, UNIQUE (owner, id))""",
        f"""CREATE TABLE calls (
            {log}, at BIGINT NOT NULL, model TEXT NOT NULL, task TEXT NOT NULL,
            prompt_tokens BIGINT NOT NULL, completion_tokens BIGINT NOT NULL)""",
        "CREATE INDEX calls_by_time ON calls (at)",
        # What cannot be worked out again, such as a model's answer. It is erased with any source.
        f"""CREATE TABLE notes (
            {log}, kind TEXT NOT NULL, id TEXT NOT NULL, body TEXT NOT NULL,
            UNIQUE (owner, kind, id))""",
        f"""CREATE TABLE note_sources (
            {log}, kind TEXT NOT NULL, id TEXT NOT NULL, source TEXT NOT NULL,
            UNIQUE (owner, kind, id, source),
            FOREIGN KEY (owner, kind, id) REFERENCES notes (owner, kind, id) ON DELETE CASCADE)""",
        "CREATE INDEX note_sources_by_source ON note_sources (owner, source)",
        # `item` is the `seq` of an episode or a fact.
        f"""CREATE TABLE queue (
            owner BIGINT NOT NULL, task TEXT NOT NULL, item BIGINT NOT NULL, place BIGINT NOT NULL,
            attempts INTEGER NOT NULL DEFAULT 0, error TEXT, retry_at BIGINT NOT NULL DEFAULT 0,
            PRIMARY KEY (owner, task, item)) {sql.clustered}""",
        "CREATE INDEX queue_in_order ON queue (owner, task, place, item)",
        # The rest is derived, and can be made again from the above.
        f"""CREATE TABLE outlines (
            owner BIGINT NOT NULL, episode BIGINT NOT NULL, data {sql.blob} NOT NULL,
            PRIMARY KEY (owner, episode)) {sql.clustered}""",
        f"CREATE TABLE passages ({log}, episode BIGINT NOT NULL, vector {sql.vector} NOT NULL)",
        "CREATE INDEX passages_by_owner ON passages (owner, seq)",
        "CREATE INDEX passages_by_episode ON passages (episode)",
        f"""CREATE TABLE fact_vectors (
            {log}, id TEXT NOT NULL, terms TEXT NOT NULL, data {sql.blob} NOT NULL,
            UNIQUE (owner, id))""",
        "CREATE INDEX fact_vectors_by_owner ON fact_vectors (owner, seq)",
        *_inferences(sql, log),
        *sql.word_index,
        *sql.refuse(
            *("facts_stay_rejected", "facts", "INSERT"),
            tombstone_for("NEW.owner", "NEW.digest", "NEW.basis", "NEW.said_at"),
            "the user rejected this fact",
        ),
        *_append_only(sql, "episodes", "seq, owner, id, space, role, at, learned_at, digest"),
        *_append_only(sql, "facts", "seq, owner, id, space, basis, author, said_at, digest"),
        *(s for t in ("events", "withheld", "tombstones", "verdicts", "erasures")
          for s in _append_only(sql, t)),
    ]  # fmt: skip


# How the reasons of format 1 began. Where two fit, the first counts.
_FIRST_REASONS = {
    "said again": "said_again", "a later statement bears": "borne_out",
    "the user has said": "said_by_user", "a later statement replaced": "replaced",
    "a later statement suggests": "suggested", "knock-on": "knock_on", "its time": "ran_out",
    "a claim does not": "unsupported", "held for review: retracted": "retracted",
    "held for review": "suspected", "the user's decision": "decided", "corrected by": "corrected",
    "the user's answer": "answered", "its cause was rejected": "cause_rejected",
    "its cause was retracted": "cause_retracted", "an agent weighed": "agent_weighed",
    "an agent passed": "agent_answered", "the second judge": "llm_verdict",
    "it may be stale": "may_be_stale", "its topic came": "topic_came_up",
    "the assistant put": "question_put",
}  # fmt: skip


def code_for(reason: str) -> str:
    """For an event that was exported before events had codes."""
    return next((code for start, code in _FIRST_REASONS.items() if reason.startswith(start)), "")


def _event_codes(sql: Dialect) -> list[str]:
    starts = ((start.replace("'", "''"), code) for start, code in _FIRST_REASONS.items())
    cases = " ".join(f"WHEN reason LIKE '{start}%' THEN '{code}'" for start, code in starts)
    return [
        "ALTER TABLE events ADD COLUMN code TEXT NOT NULL DEFAULT ''",
        sql.drop_refusal.format("events_no_update"),
        f"UPDATE events SET code = CASE {cases} ELSE '' END",
        *sql.refuse("events_no_update", "events", "UPDATE", "TRUE", "events is append-only"),
    ]


def _requests(_: Dialect) -> list[str]:
    """Each withheld row names the message that asked for it. More secrets are known by now too."""
    return [
        "ALTER TABLE withheld ADD COLUMN request TEXT",
        "ALTER TABLE withheld ADD COLUMN asks TEXT",
        "CREATE INDEX withheld_by_request ON withheld (owner, request, asks)",
        "CREATE INDEX withheld_by_asks ON withheld (owner, asks)",
        """INSERT INTO queue (owner, task, item, place)
           SELECT DISTINCT owner, 'find secrets', 0, 0 FROM episodes""",
    ]


def _revisions(sql: Dialect) -> list[str]:
    return [
        f"""CREATE TABLE revisions (
            seq {sql.seq}, owner BIGINT NOT NULL REFERENCES users (seq), episode TEXT NOT NULL,
            action TEXT NOT NULL, at BIGINT NOT NULL,
            FOREIGN KEY (owner, episode) REFERENCES episodes (owner, id))""",
        "CREATE INDEX revisions_by_owner ON revisions (owner, seq)",
        *_append_only(sql, "revisions"),
    ]


def _borrowed(_: Dialect) -> list[str]:
    """Whether a turn is fiction or the like. It is filled in as after any change of model."""
    return ["ALTER TABLE passages ADD COLUMN borrowed TEXT"]


def _said(sql: Dialect) -> list[str]:
    """The relevance model's vectors. They are filled in as after any change of model."""
    return [
        f"ALTER TABLE fact_vectors ADD COLUMN said {sql.blob}",
        f"ALTER TABLE passages ADD COLUMN said {sql.blob}",
        "CREATE INDEX passages_with_said ON passages (owner, seq) WHERE said IS NOT NULL",
    ]


MIGRATIONS: list[tuple[str, Callable[[Dialect], list[str]]]] = [
    ("the log and its indexes", _first),
    ("codes for events", _event_codes),
    ("requests to forget", _requests),
    ("later versions of files", _revisions),
    ("borrowed words", _borrowed),
    ("vectors for relevance", _said),
]
