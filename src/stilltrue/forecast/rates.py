"""How long each sort of fact tends to last.

The published figures are for the US. Those marked * were seen only as quoted by others.

- Address: 11% moved in 2024 (Census Bureau*).
- Region: 3.3% changed county in 2020-21 (Current Population Survey*). Town is assumed in between.
- Renting, owning: about 40% and 10% moved within 15 months (Census Bureau, 1960-2000).
- Job: of those begun at 25-34, 41.5% end in a year and 74% in five (BLS, NLSY79). The median tenure
  is 3.9 years (BLS 2024).
- Marriage, other couples: 1.5% and 21.7% part each year (Rosenfeld 2014*).
- Phone, laptop, car: kept about 2.4, 5 and 6 years (Reviews.org*, CEA* and IHS*; weak).
- Pets: dogs live 12.7 years and cats 11.2 (Montoya 2023), so 6.5 years are taken to be left.
- Meat-free diet: 71% keep it 3 months and 55% a year (derived from Faunalytics 2014). Its tenure is
  assumed.
- Slimming diet: 21%, 38% and 42% drop out by 2, 6 and 12 months (Dansinger 2005).

Every other rate is a model-written assumption. So is the fall with tenure, where no curve was
published.
"""

from dataclasses import dataclass

DAY = 86_400.0
YEAR = 365.25 * DAY


@dataclass(frozen=True, slots=True)
class Rate:
    """A Lomax curve: after `t` years, the yearly hazard is `shape / (scale + t)`."""

    name: str  # a user's own pace is learned for each name
    shape: float
    scale: float
    tenure: float  # years that it has usually held, when the words do not say
    reason: str


def _yearly(name: str, hazard: float, subject: str, shape: float = 2.0) -> Rate:
    """A curve with this hazard at the usual tenure, and twice as much when new."""
    half = shape / hazard / 2
    return Rate(name, shape, half, half, f"{subject} {_how_often(hazard)}")


def _how_often(hazard: float) -> str:
    if hazard > 12:
        return "within weeks"
    if hazard > 1.5:
        return "within months"
    if hazard > 0.4:
        return "every year or two"
    return "every few years" if hazard > 0.12 else "rarely"


def _steady(name: str, years: float, subject: str) -> Rate:
    """Things that wear out gain nothing from tenure. A large shape makes the hazard level."""
    return _yearly(name, 1 / years, subject, shape=50)


# From published figures.
JOB = Rate("work", 0.78, 1.04, 3.9, "jobs change every few years")
MEATLESS = Rate("meatless", 0.2, 0.055, 3.0, "a meat-free diet lapses early if at all")
SLIMMING = Rate("slimming", 0.2, 0.065, 0.1, "diets are often dropped within months")
RENTING = _yearly("renting", 0.41, "renters move")
OWNING = _yearly("owning", 0.087, "owners move")
MARRIED = _yearly("married", 0.015, "marriages end")
PHONE = _steady("phone", 2.4, "phones are replaced")
_PUBLISHED = (
    JOB,
    _yearly("home", 0.075, "people change town"),
    _yearly("housing", 0.117, "people move house"),
    _yearly("partner", 0.245, "relationships change"),
    _steady("devices", 5, "devices are replaced"),
    _steady("vehicle", 6, "vehicles are replaced"),
    _steady("pets", 6.5, "pets change"),
)

# Assumptions.
ORIGIN = Rate("origin", 1, 5000, 0, "it is settled for life")
PAST = Rate("past", 1, 200, 0, "it tells of the past")
OVER = _yearly("over", 0.05, "what has ended comes back")
AGE = _steady("age", 0.5, "an age goes out of date")
PASSING = _steady("passing", 1 / 36, "passing states end")
TASK = _yearly("task", 18, "tasks are done or dropped")
SEASON = _yearly("season", 3, "what is said of one season changes")
PHASE = _yearly("phase", 2.5, "such phases end")
LIFELONG = _yearly("lifelong", 0.03, "such things change")
PLAN = _yearly("plan", 3, "plans are carried out or dropped")
GOAL = _yearly("goal", 1, "goals change")
OTHER = _yearly("other", 0.2, "such things change")
_ASSUMED = (
    _yearly("identity", 0.02, "personal details change"),
    _yearly("climate", 0.034, "people change region"),
    _yearly("local", 0.25, "local haunts change"),
    _yearly("workplace", 0.45, "bosses and duties change"),
    _yearly("school", 0.6, "studies change"),
    _yearly("commute", 0.3, "commutes change"),
    _yearly("schedule", 0.7, "routines change"),
    _yearly("family", 0.05, "family matters change"),
    _yearly("household", 0.2, "households change"),
    _yearly("social", 0.2, "social lives change"),
    _yearly("health", 0.5, "health changes"),
    _yearly("allergy", 0.02, "allergies change"),
    _yearly("exercise", 0.6, "exercise habits change"),
    _yearly("diet", 0.25, "eating habits change"),
    _yearly("money", 0.6, "money matters change"),
    _yearly("belongings", 0.15, "belongings are replaced"),
    _yearly("project", 2, "projects change"),
    _yearly("hobby", 0.3, "hobbies change"),
    _yearly("taste", 0.1, "tastes change"),
    _yearly("outlook", 0.3, "attitudes change"),
    _yearly("beliefs", 0.03, "beliefs change"),
    _yearly("sexuality", 0.02, "this changes"),
    _yearly("legal", 0.2, "legal matters change"),
    _yearly("travel", 0.5, "travel habits change"),
    _yearly("activity", 36, "activities end"),
    _yearly("style", 0.2, "instructions change"),
)

BY_TOPIC = {rate.name: rate for rate in (*_PUBLISHED, *_ASSUMED)}
