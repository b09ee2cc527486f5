"""A scheme's codebook as lines of text, and what changed from each version to the next."""

import difflib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext

from annotation.codebook.versions import Wording
from annotation.models import CodebookVersion
from projects.models import Scheme


def label_line(label: dict[str, Any]) -> str:
    shown = gettext(" (shown as %(words)s)") % {"words": label["display"]} if label["display"] else ""
    return ": ".join(filter(None, (label["name"] + shown, label["tooltip"])))


def option_lines(wording: Wording) -> list[str]:
    return [
        f"{name.replace('_', ' ').capitalize()}: {_in_words(value)}"
        for name, value in wording["options"].items()
    ]


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key.replace('_', ' ')} {_in_words(each)}" for key, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(_in_words, value))
    return value if isinstance(value, str) else json.dumps(value)


def text_of(wording: Wording) -> str:
    """The whole wording, with a line for each thing that can change by itself."""
    labels = [
        gettext("Label %(label)s") % {"label": label_line(each)}
        + gettext(" (with %(count)s merged into it)") % {"count": len(each["merged"])} * bool(each["merged"])
        for each in wording["labels"]
    ]
    instructions = [gettext("Instructions:"), wording["instructions"]] if wording["instructions"] else []
    lines = [
        gettext("Question: %(question)s") % {"question": wording["description"]},
        gettext("Type: %(type)s") % {"type": wording["type"].replace("_", " ")},
    ]
    return "\n".join([*lines, *option_lines(wording), *labels, *instructions])


@dataclass(frozen=True)
class Revision:
    """A codebook version beside the one before it, which the first lacks."""

    version: CodebookVersion
    earlier: CodebookVersion | None
    rounds: list[int]  # the numbers of those that began under it

    @property
    def text(self) -> str:
        return text_of(self.version.wording)

    @property
    def earlier_text(self) -> str:
        return text_of(self.earlier.wording) if self.earlier else ""

    @property
    def kind(self) -> str:
        if self.earlier is None:
            return gettext("The first wording")
        return (
            gettext("The meaning was kept")
            if self.version.meaning == self.earlier.meaning
            else gettext("The meaning changed")
        )

    @property
    def diff(self) -> list[str]:
        """The lines that went, each after "- ", and those that came, each after "+ "."""
        lines = difflib.unified_diff(self.earlier_text.splitlines(), self.text.splitlines(), n=0, lineterm="")
        return [f"{line[0]} {line[1:]}" for line in list(lines)[2:] if line[0] != "@" and line[1:].strip()]


def revisions(scheme: Scheme, versions: Sequence[CodebookVersion]) -> list[Revision]:
    earlier = {
        each.number: each
        for each in scheme.codebook.filter(number__in=[each.number - 1 for each in versions])
    }
    rounds = list(scheme.project.rounds.values_list("number", "codebook"))
    return [
        Revision(
            each,
            earlier.get(each.number - 1),
            [number for number, used in rounds if used.get(str(scheme.pk), [0])[0] == each.number],
        )
        for each in versions
    ]
