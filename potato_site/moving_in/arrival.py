"""The whole move. Every file is read before anything is stored, and a move that was cut short can be repeated."""

from collections.abc import Iterator

from annotation.options import Suggestions
from potato_site.moving_in import prompts, verdicts
from potato_site.moving_in.accounts import Newcomers, read_passwords
from potato_site.moving_in.answers import Bringer
from potato_site.moving_in.folder import PotatoFolder
from potato_site.moving_in.records import REVIEWER_NAME, SOLO_NAME, LeftOut, read_records
from projects.access import Actor
from projects.words import count, listed

SHOWN = 20


def move_in(actor: Actor, folder: PotatoFolder) -> list[str]:
    """Bring everything along, and say what came and what did not."""
    project, left_out = actor.project, LeftOut()
    people = Newcomers(actor, read_passwords(folder))
    bringer = Bringer(project, folder, people.member_of, left_out)
    users = {*people.passwords, *(path.parent.name for path in folder.user_states)}
    records = read_records(folder, bringer.schemes, users.pop() if len(users) == 1 else "", left_out)
    by_labeller, rubrics = verdicts.read_verdicts(folder), prompts.read_prompts(folder)

    for name in people.passwords:
        people.member_of(name)
    for name in {SOLO_NAME, REVIEWER_NAME} & {record.user for record in records}:
        people.without_account(name)
    bringer.bring(records)
    stored = verdicts.bring(by_labeller, bringer.schemes)
    if folder.solo.is_file():  # Potato chose its blind items by the task's name
        Suggestions.of(project).model_copy(update={"salt": project.name}).save(project)

    counts = {
        "account": sum(member.user_id is not None for member in people.members.values()),
        "answer": bringer.report.answers + bringer.report.answers_already_present,
        "decision": bringer.decisions,
        "model verdict": stored,
    }
    brought = ", ".join(count(amount, what) for what, amount in counts.items() if amount) or "nothing"
    lines = [f"Brought along from Potato: {brought}.", *_remarks(people, left_out)]
    if unfit := sum(map(len, by_labeller.values())) - stored:
        lines.append(f"No item, scheme or label of the project fits {count(unfit, 'model verdict')}.")
    if folder.solo.is_file():
        lines += prompts.bring(actor, rubrics)
    actor.log("project.moved_in", lines[0])
    return lines


def _remarks(people: Newcomers, left_out: LeftOut) -> Iterator[str]:
    for remark, names in people.remarks.items():
        yield f"{remark}: {listed(names)}."
    reasons = (+left_out).most_common()
    for reason, amount in reasons[:SHOWN]:
        yield f"{count(amount, 'answer was', 'answers were')} left out: {reason}."
    if rest := sum(amount for _, amount in reasons[SHOWN:]):
        yield f"{count(rest, 'more answer was', 'more answers were')} left out, for other reasons."
