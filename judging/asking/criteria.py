"""Several criteria in one call. The item is sent once, and each criterion's part of the reply is read by itself."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace

from judging.asking.asker import Asker
from judging.asking.prompts import DATA_NOTICE, Prompt, Verdict, filled_in, storable
from judging.asking.reading import MAX_RAW, Unreadable, part_about
from judging.asking.replies import CUT_OFF, NOT_AN_ANSWER, ReplyReader
from judging.providers.base import CallError, Query, Remedy, Reply
from projects.schemes import Fields
from projects.schemes.question import json_object

TOKENS_A_CRITERION = 200  # of the default output limit
EACH_ALONE = "Judge each of these criteria by itself."
REPLY_FORM = (
    "Reply with one JSON object and nothing else. It has a key for each criterion, in the order above."
)


@dataclass(slots=True)
class CriteriaVerdict(Verdict):
    """The verdict on one criterion, with those that the same call gave on all of them, by scheme name."""

    criteria: Mapping[str, Verdict] = field(default_factory=dict)


def verdict_on(scheme: str, verdict: Verdict) -> Verdict:
    """One criterion's verdict. A call that failed as a whole has failed on each."""
    return verdict.criteria[scheme] if isinstance(verdict, CriteriaVerdict) else verdict


class CriterionReader(ReplyReader):
    """Reads one criterion's part of a reply about all of them."""

    def verdict(self, reply: Reply, fields: Fields) -> Verdict:
        try:
            part = part_about(self.question.name, self.question.reply_key, reply.text)
        except Unreadable as error:
            reason = CUT_OFF if reply.cut_off else f"{NOT_AN_ANSWER} {error}"
            return Verdict(error=reason, raw=storable(reply.text, MAX_RAW))
        return super().verdict(Reply(part), fields)


class CriteriaAsker(Asker):
    """Asks about all of `parts`, which are by scheme name. Its verdict is that on `own`, with the rest beside it."""

    def __init__(self, parts: Mapping[str, Asker], own: str, rubric: str) -> None:
        vars(self).update(vars(parts[own]))
        self.parts, self.own, self.rubric = parts, own, rubric
        self.wordings = max((part.wordings for part in parts.values()), key=len)
        self.max_tokens = self.settings.max_tokens or max(self.max_tokens, TOKENS_A_CRITERION * len(parts))
        for part in parts.values():
            part.wordings = [
                replace(
                    each, reader=CriterionReader(part.question, each.reader.vocabulary, each.reader.method)
                )
                for each in part.wordings
            ]

    def query(self, fields: Fields, item_id: int | None = None, order: int = 0) -> Query:
        prompts = {
            name: part.wordings[order % len(part.wordings)].prompt for name, part in self.parts.items()
        }
        alone = {name: prompt.query(fields, item_id) for name, prompt in prompts.items()}
        ideals = {name: dict(query.examples) for name, query in alone.items()}
        first = next(iter(alone.values()))
        examples = tuple(
            (
                asked,
                json.dumps({name: json.loads(ideals[name][asked]) for name in ideals}, ensure_ascii=False),
            )
            for asked, _ in first.examples
            if all(asked in each for each in ideals.values())
        )
        return replace(
            first,
            system=self._system(prompts),
            examples=examples,
            json_schema=json_object(**{name: prompt.json_schema() for name, prompt in prompts.items()}),
            max_tokens=self.max_tokens,
            temperature=self.temperature,
            think=self.settings.think,
        )

    def _system(self, prompts: Mapping[str, Prompt]) -> str:
        rubric = filled_in(self.rubric, next(iter(prompts.values())).question).strip()
        criteria = (
            "\n".join(
                filter(
                    None, (f"Criterion {_quoted(name)}", each.question.asked, each.scale(), each.label_list())
                )
            )
            for name, each in prompts.items()
        )
        forms: dict[str, list[str]] = {}
        for name, prompt in prompts.items():
            forms.setdefault(prompt.reply_form().partition("\n")[2], []).append(_quoted(name))
        keys = (
            f"{', '.join(names) if len(forms) > 1 else 'Each'} holds an object with these keys:\n{form}"
            for form, names in forms.items()
        )
        return "\n\n".join(
            filter(None, (rubric, EACH_ALONE, *criteria, DATA_NOTICE, "\n".join([REPLY_FORM, *keys])))
        )

    def read(self, fields: Fields, replies: Iterable[Reply]) -> Verdict:
        try:
            received = list(replies)
        except CallError as error:
            if error.remedy != Remedy.SKIP:
                raise
            return Verdict(error=storable(str(error), 1000))
        verdicts = {name: part.read(fields, received) for name, part in self.parts.items()}
        return CriteriaVerdict(**asdict(verdicts[self.own]), criteria=verdicts)


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
