"""What the trained models can say. The order of each list is the order of its outputs."""

from collections.abc import Iterable

from stilltrue.records import DEPENDS_ON, SAID_SIZE

KINDS = ("state", "event", "plan", "passing", "instruction")
WHOSE = ("me", "other", "thing")
SUPPORT = ("unsupported", "passing", "lasting")
VERDICTS = ("compatible", "repeat", "stated", "implied", "knock_on")

TOPICS = (
    "identity", "home", "housing", "climate", "local", "work", "workplace", "school", "commute",
    "vehicle", "schedule", "partner", "family", "household", "social", "pets", "health", "allergy",
    "exercise", "diet", "money", "devices", "belongings", "project", "hobby", "taste", "outlook",
    "beliefs", "sexuality", "legal", "travel", "activity", "style",
)  # fmt: skip

# Each implication, with its topic and the words that follow "Probably".
IMPLICATIONS = {
    "moved": ("home", "has moved home"),
    "abroad": ("home", "lives abroad"),
    "hot_dry": ("climate", "lives somewhere hot and dry"),
    "humid": ("climate", "lives somewhere humid"),
    "cold": ("climate", "lives somewhere cold"),
    "coastal": ("climate", "lives near the sea"),
    "rural": ("home", "lives in the countryside"),
    "urban": ("home", "lives in a city"),
    "owns_home": ("housing", "owns their home"),
    "rents": ("housing", "rents their home"),
    "displaced": ("housing", "is living away from their own home"),
    "new_job": ("work", "has a new job"),
    "no_job": ("work", "is out of work"),
    "retired": ("work", "is retired"),
    "self_employed": ("work", "is self-employed"),
    "manages": ("work", "manages people"),
    "remote": ("workplace", "works from home"),
    "on_site": ("workplace", "works on site"),
    "studying": ("school", "is studying"),
    "graduated": ("school", "has finished their studies"),
    "early_hours": ("schedule", "starts the day early"),
    "late_hours": ("schedule", "keeps late or night hours"),
    "busy": ("schedule", "has little spare time"),
    "free_time": ("schedule", "has time to spare"),
    "drives": ("commute", "drives"),
    "no_car": ("commute", "gets about without a car"),
    "partnered": ("partner", "has a partner"),
    "single": ("partner", "is single"),
    "baby": ("family", "has a baby at home"),
    "pregnant": ("health", "is expecting a child"),
    "caregiver": ("family", "cares for someone"),
    "lives_alone": ("household", "lives alone"),
    "shares_home": ("household", "shares their home"),
    "bereaved": ("family", "has lost someone"),
    "new_pet": ("pets", "has a new pet"),
    "pet_gone": ("pets", "no longer has a pet they had"),
    "injured": ("health", "has an injury or limited mobility"),
    "ill": ("health", "is unwell or in treatment"),
    "recovered": ("health", "has recovered"),
    "active": ("exercise", "is physically active"),
    "restricted_diet": ("diet", "keeps to a restricted diet"),
    "eats_meat": ("diet", "eats meat"),
    "sober": ("health", "does not drink alcohol"),
    "money_tight": ("money", "is short of money"),
    "money_easy": ("money", "has money to spare"),
    "new_device": ("devices", "has a new device"),
    "offline": ("devices", "is often offline"),
    "sociable": ("social", "sees people often"),
    "withdrawn": ("social", "sees few people"),
}

# The linker's output, in order. `earlier` and `later` are the two sides of its similarity.
LINK_SIZE = 256
LINKER_OUTPUTS = {
    "earlier": LINK_SIZE,
    "later": LINK_SIZE,
    "kind": len(KINDS),
    "topic": len(TOPICS),
    "whose": len(WHOSE),
    "implies": len(IMPLICATIONS),
    "news": 1,
}

# The relevance model's, likewise. A request's `needs` and `assumes` meet a statement's `said`.
RELEVANCE_OUTPUTS = {
    "needs": SAID_SIZE,
    "assumes": SAID_SIZE,
    "said": SAID_SIZE,
    "impersonal": 1,
    "recalls": 1,
    "core": 1,
    "presumes": 1,
}


def topics_unsettled(implications: Iterable[str]) -> set[str]:
    """Their own topics, and those that rest on them."""
    own = {IMPLICATIONS[tag][0] for tag in implications}
    return own | {topic for topic, needs in DEPENDS_ON.items() if own.intersection(needs)}
