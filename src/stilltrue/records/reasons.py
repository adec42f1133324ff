"""Why an event happened. Programs go by the code; the sentence is for people."""

from typing import Literal

Code = Literal[
    "", "said_again", "borne_out", "said_by_user", "replaced", "suggested", "knock_on", "ran_out",
    "unsupported", "suspected", "retracted", "decided", "corrected", "answered", "cause_rejected",
    "cause_retracted", "agent_weighed", "agent_answered", "llm_verdict", "may_be_stale",
    "topic_came_up", "question_put", "asked_to_forget", "holds_secret", "reread",
    "cause_corrected", "revised", "perhaps_revised",
]  # fmt: skip

HELD: frozenset[Code] = frozenset({"suspected", "retracted"})  # quarantined, though it was said
SENTENCES: dict[Code, str] = {
    "": "",
    "said_again": "said again",
    "borne_out": "a later statement bears it out",
    "said_by_user": "the user has said it themselves",
    "replaced": "a later statement replaced or ended it",
    "suggested": "a later statement suggests that it changed",
    "knock_on": "knock-on: another part of life changed",
    "ran_out": "its time ran out",
    "unsupported": "a claim does not follow from the sources",
    "suspected": "held for review",
    "retracted": "held for review: retracted",
    "decided": "the user's decision",
    "corrected": "corrected by the user",
    "answered": "the user's answer to a check-in",
    "cause_rejected": "its cause was rejected",
    "cause_retracted": "its cause was retracted",
    "agent_weighed": "an agent weighed the doubt",
    "agent_answered": "an agent passed on the answer to a check-in",
    "llm_verdict": "the second judge's verdict",
    "may_be_stale": "it may be stale, and nothing said later settles it",
    "topic_came_up": "its topic came up",
    "question_put": "the assistant put the question",
    "asked_to_forget": "the user asked for it to be forgotten",
    "holds_secret": "it seems to hold a password, a key or an identifying number",
    "reread": "its message was read again",
    "cause_corrected": "its cause was corrected",
    "revised": "a later version of its document or chat no longer says so",
    "perhaps_revised": "what may be a later version of its document no longer says so",
}
