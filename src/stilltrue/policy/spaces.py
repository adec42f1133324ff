"""Which space a new fact belongs to."""

from stilltrue.records import REPOSITORY, Episode

# About the user's life, whatever they are working on. Tools, work and style may be one project's.
_PERSONAL = frozenset(
    """identity home housing climate commute vehicle partner family household pets health allergy
    exercise diet hobby""".split()  # noqa: SIM905
)


def is_repository(space: str | None) -> bool:
    return bool(space and space.startswith(REPOSITORY))


def is_personal(topic: str) -> bool:
    return topic in _PERSONAL


def space_for(episode: Episode, topic: str, is_of_a_person: bool) -> str | None:
    """Nobody chose a repository's space, so what the user says there of their life is for all."""
    is_for_all = is_of_a_person and is_personal(topic) and not episode.speaker
    return None if is_for_all and is_repository(episode.space) else episode.space
