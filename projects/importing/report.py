"""What an import did."""

from typing import Any

from pydantic import BaseModel

from projects.words import count

SHOWN_CONFLICTS = 20


class Difference(BaseModel):
    """A row whose id the project already has, with other content."""

    file: str
    line: int
    id: str
    columns: list[str]


class Report(BaseModel):
    added: int = 0
    already_present: int = 0
    repeated: int = 0  # within the import itself
    conflicts: int = 0
    first_conflicts: list[Difference] = []
    without_text: int = 0
    last_without_text: str = ""  # its id, which gives away a row of totals
    answers: int = 0
    answers_already_present: int = 0
    answers_left_out: int = 0
    new_schemes: list[str] = []
    notes: list[str] = []

    def count_new(self, item_id: str, *, has_text: bool) -> None:
        self.added += 1
        if not has_text:
            self.without_text += 1
            self.last_without_text = item_id

    def note(self, difference: Difference) -> None:
        self.conflicts += 1
        if len(self.first_conflicts) < SHOWN_CONFLICTS:
            self.first_conflicts.append(difference)

    def document(self) -> dict[str, Any]:
        """For scripts: the counts, and the same in words."""
        return self.model_dump() | {"summary": self.summary, "warnings": self.warnings}

    @property
    def summary(self) -> str:
        rows = {
            "already present": self.already_present,
            "repeated in the import": self.repeated,
            "in conflict": self.conflicts,
        }
        answers = {"added": self.answers, "already present": self.answers_already_present}
        parts = [
            f"{count(self.added, 'item')} added",
            *(f"{amount:,} {what}" for what, amount in rows.items() if amount),
            *(f"{count(amount, 'answer')} {what}" for what, amount in answers.items() if amount),
        ]
        made = self.new_schemes
        schemes = f" {count(len(made), 'new scheme')}: {', '.join(made)}." if made else ""
        return f"{', '.join(parts)}.{schemes}"

    @property
    def warnings(self) -> list[str]:
        lines = [
            f"{row.file}, line {row.line:,}: the item {row.id!r} is already in the project with a different "
            f"{', '.join(map(repr, row.columns))}. Items never change, so give the new version a new id."
            for row in self.first_conflicts
        ]
        if more := self.conflicts - len(lines):
            lines.append(f"The same goes for {count(more, 'more row')}.")
        if self.without_text:
            lines.append(
                f"{count(self.without_text, 'new item has', 'new items have')} no text, "
                f"such as {self.last_without_text!r}."
            )
        if self.answers_left_out:
            lines.append(
                f"{count(self.answers_left_out, 'answer was', 'answers were')} left out: the item's text "
                "differs from the project's, or that person already has another answer to it."
            )
        return lines + self.notes
