"""Ordinary assignment: which items still need people, in the order to hand them out."""

from django.db import transaction

from annotation.models import Seat
from annotation.options import Assignment
from projects import bulk, rows
from projects.jobs import Run, job
from projects.models import Project
from projects.models.corpus import SHUFFLE_BITS
from projects.sections import Section

CHUNK = 5000
CHUNKS_IN_A_REQUEST = 3
UNLIMITED = 10**9
STEP = 2**SHUFFLE_BITS  # in least-annotated order, each label moves an item behind all that have fewer
RANKS = {"fixed": "position", "random": "shuffle", "least_annotated": f"taken * {STEP} + shuffle"}
_FIRST = """FROM annotation_vacancy vacancy
WHERE project_id = %(project)s AND rank >= %(cursor)s AND position < %(upto)s
AND NOT EXISTS (SELECT 1 FROM annotation_request WHERE item_id = vacancy.item_id AND member_id = %(member)s)
ORDER BY vacancy.rank LIMIT 1"""


class Filled(Section):
    """Vacancies are right for positions below `upto`, under the settings that `rule` spells."""

    section = "vacancies"

    rule: str = ""
    upto: int = 0
    round: int = 0

    @property
    def stamp(self) -> str:
        return f"{self.round}:{self.upto}"


def _filled(project: Project) -> Filled:
    options, filled = Assignment.of(project), Filled.of(project)
    rule = f"{options.order}:{options.labels_per_item}:{options.overlap_share}"
    return filled if filled.rule == rule else Filled(rule=rule, round=filled.round + 1)


def behind(project: Project) -> bool:
    return Assignment.of(project).order != "engine" and _filled(project).upto < project.item_count


@transaction.atomic
def reset(project: Project) -> None:
    """Count every item's labels again, as after importing answers."""
    project.lock()
    Filled(round=Filled.of(project).round + 1).save(project)
    refill.nudge(project)


@job("Prepare the queue", routine=True)
def refill(run: Run) -> None:
    while behind(run.project):
        with run.step():
            fill_chunk(run.project)
        bulk.let_others_write()


def fill_chunk(project: Project) -> None:
    """Bring the next stretch of the corpus up to date. Call it inside a transaction."""
    project.lock()
    if not behind(project):
        return
    options, filled = Assignment.of(project), _filled(project)
    stretch = [project.pk, filled.upto, min(filled.upto + CHUNK, project.item_count)]
    items = "FROM projects_item item WHERE project_id = %s AND position >= %s AND position < %s"
    bulk.execute(f"DELETE FROM annotation_vacancy WHERE item_id IN (SELECT id {items})", stretch)
    bulk.execute(
        f"""INSERT INTO annotation_vacancy (item_id, project_id, position, rank, places)
        SELECT id, project_id, position, {RANKS[options.order]}, wanted - taken FROM (
            SELECT id, project_id, position, shuffle,
                CASE WHEN shuffle %% 10000 < %s THEN %s ELSE 1 END AS wanted,
                (SELECT COUNT(*) FROM annotation_request WHERE item_id = item.id
                    AND status IN ('open', 'done') AND purpose <> 'gold') AS taken
            {items}
        ) counted WHERE wanted > taken""",
        [round(options.overlap_share * 10000), options.labels_per_item or UNLIMITED, *stretch],
    )
    filled.model_copy(update={"upto": stretch[2]}).save(project)


def take(project: Project, seat: Seat) -> int | None:
    """Use up a place on the first item that this person has not had, and return its id."""
    if behind(project):
        refill.nudge(project)
    item_id = _take(project, seat)
    for _ in range(CHUNKS_IN_A_REQUEST):  # so that people seldom wait for a worker
        if item_id is None and behind(project):
            fill_chunk(project)
            item_id = _take(project, seat)
    return item_id


def _take(project: Project, seat: Seat) -> int | None:
    filled = _filled(project)
    if seat.cursor_stamp != filled.stamp:
        seat.cursor, seat.cursor_stamp = 0, filled.stamp
    # The cursor stops at the first vacancy even if we pass over it, since its taker may leave us a place.
    where = {"project": project.pk, "cursor": seat.cursor, "upto": filled.upto, "member": seat.pk}
    first = f"SELECT item_id, places, (SELECT rank {_FIRST}) {_FIRST}"
    found = bulk.fetch(first + rows.locking(skip=True), where) or bulk.fetch(first + rows.locking(), where)
    if not found:
        return None
    item_id, places, seat.cursor = found[0]
    if places == 1:
        bulk.execute("DELETE FROM annotation_vacancy WHERE item_id = %s", [item_id])
    else:
        step = STEP if Assignment.of(project).order == "least_annotated" else 0
        bulk.execute(
            "UPDATE annotation_vacancy SET places = places - 1, rank = rank + %s WHERE item_id = %s",
            [step, item_id],
        )
    return item_id
