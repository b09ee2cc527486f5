from collections.abc import Iterator

from annotation.export import walk
from annotation.export.walk import Final, Labelled
from certification.engine.waking import pass_now, was_set_up
from projects import bulk
from projects.models import Project

ITEMS_AT_ONCE = 500


def add_delivered(project: Project, items: Iterator[Labelled]) -> Iterator[Labelled]:
    from certification import delivered

    if was_set_up(project) and project.studies.exists():  # no worker may have seen the latest changes
        pass_now(project, drawing=False)
    origins = {delivered.ACCEPTED: walk.CERTIFIED, delivered.UNCERTIFIED: walk.UNCERTIFIED}
    held = {scheme.name: delivered.holdings(scheme) for scheme in project.schemes.all()}
    if not any(held.values()):
        yield from items
        return
    for some in bulk.batched(items, ITEMS_AT_ONCE):
        found = {name: delivered.machine_labels(holdings, some) for name, holdings in held.items()}
        for item in some:
            own = ((name, labels[item.pk]) for name, labels in found.items() if item.pk in labels)
            kept = {
                name: Final(each.value, origins[each.status], [])
                for name, each in own
                if each.status in origins
            }
            yield item._replace(machine=kept)


walk.DELIVERERS.append(add_delivered)
