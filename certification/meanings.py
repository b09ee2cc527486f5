"""When each scheme last changed what it asks. Earlier answers were given to another question."""

from django.db import transaction
from django.db.models import Max

from annotation.models import Answer
from certification.models import EngineState
from judging.labellers import meaning_of
from projects.models import Project, Scheme


def to_people(scheme: Scheme) -> str:
    """The labels' order changes a model's prompt, but only on a scale does it change what an answer means."""
    return meaning_of(scheme, in_order=scheme.question.level == "ordinal")


@transaction.atomic
def note(project: Project) -> dict[str, list]:
    """Bring `EngineState.meanings` up to date, and return it. A project may get its first contract much later."""
    project.lock()
    state, _ = EngineState.objects.get_or_create(project=project)
    for scheme in project.schemes.all():
        meaning = to_people(scheme)
        if state.meanings.setdefault(str(scheme.pk), [meaning, 0])[0] != meaning:
            last = Answer.objects.aggregate(last=Max("id", default=0))["last"]
            state.meanings[str(scheme.pk)] = [meaning, last]
    state.save(update_fields=["meanings"])
    return state.meanings
