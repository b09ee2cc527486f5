"""`annotation_schemes`: the questions, merged into the project so that managers' changes in between are kept."""

from collections.abc import Mapping, Sequence
from copy import copy
from itertools import count
from typing import Any

from django.db.models import ProtectedError, RestrictedError
from pydantic import Field, PrivateAttr

from annotation import pairs
from annotation.codebook import schemes, versions
from potato_site.project_file.block import Block, Load, ProjectFile
from potato_site.project_file.blocks.layout import ItemLayout
from potato_site.project_file.pair_keys import entries_in
from potato_site.project_file.scheme_keys import Definition, PureDisplay, definitions
from projects import signals, words
from projects.edits import consequences
from projects.errors import Conflict, Invalid
from projects.models import Project, Scheme
from projects.options import Layout
from projects.schemes import Label, Question, build, page_problems
from projects.schemes.pairwise import pairs_among

Plain = dict[str, Any]

IF_HARMLESS = (
    "If the edit was harmless, load the earlier wording, then make the edit again with `harmless_edit`."
)
KEY = "annotation_schemes"
ITEMS_TRIED = 20
ALL_LABELS = "Every item is offered every label."


def merge_schemes(load: Load, listed: Sequence[Definition], *, harmless: bool) -> None:
    """Bring the project's schemes up to date with the file.

    `harmless` says that this load's edits, those of the instructions too, keep every scheme's meaning.
    """
    # By name in the file: what the file last said, and the ids that the scheme and its labels were given.
    before: dict[str, Plain] = load.memory.get("schemes", {})
    now = {each.question.name: _merge(load, each, place, before) for place, each in enumerate(listed)}
    gone = {last["id"] for last in before.values()} - {last["id"] for last in now.values()}
    for scheme in load.project.schemes.filter(pk__in=gone):
        _delete_unanswered(scheme)
        load.tell(
            f"Removed the scheme {scheme.name}, which nobody had answered, with its labellers and contracts."
        )
        load.actor.log("scheme.removed", f'Removed the scheme "{scheme.name}".')
    load.memory["schemes"] = now
    if now != before:
        for name, _, message in page_problems([scheme.question for scheme in load.project.schemes.all()]):
            raise Conflict(f"With the changes made on the site, the scheme {name} cannot be used. {message}")
    for scheme in load.project.schemes.all():
        _record_version(
            load, scheme, harmless=harmless, edited=now.get(scheme.name) != before.get(scheme.name)
        )


def _record_version(load: Load, scheme: Scheme, *, harmless: bool, edited: bool) -> None:
    """Record the scheme's wording once the whole file is in, and say what a new meaning has withdrawn."""
    before = copy(scheme)
    if versions.record(load.actor, scheme, False if harmless else None) or edited:
        signals.scheme_changed.send(Scheme, scheme=scheme)
    if before.meaning not in ("", scheme.meaning) and (withdrawn := consequences(before)):
        load.tell(f"The meaning of {scheme.name} has changed. {' '.join(withdrawn)} {IF_HARMLESS}")


def _delete_unanswered(scheme: Scheme) -> None:
    if answers := scheme.answers.count():
        raise Conflict(
            f"The scheme {scheme.name} has {words.count(answers, 'answer')}, so the file cannot drop or rename it."
        )
    try:
        schemes.delete(scheme)
    except (ProtectedError, RestrictedError):
        raise Conflict(f"The scheme {scheme.name} is in use, so the file cannot drop or rename it.") from None


def _merge(load: Load, definition: Definition, position: int, before: dict[str, Plain]) -> Plain:
    stored, last = load.project.schemes, before.get(definition.question.name, {})
    whole = _kept_whole(load, definition, last)
    question = (whole or definition).question
    said = {"type": question.type, "description": question.description, "position": position}
    options = question.options.model_dump(mode="json")
    now = {"said": said, "options": options, "labels": definition.labels, "kept_whole": bool(whole)}
    if now.items() <= last.items():
        return last
    scheme = stored.filter(pk=last.get("id", 0)).first() or stored.filter(name=question.name).first()
    if scheme is None or scheme.pk != last.get("id"):
        last = {}
    values = said | {"options": options}
    if scheme:
        values = _newer({key: getattr(scheme, key) for key in said}, last.get("said", {}), said)
        kept = scheme.question.options.model_dump(mode="json") if values["type"] == scheme.type else options
        # An option that an earlier release lacked was at its default then, and a migration may have set it.
        named = question.options.model_dump(exclude_defaults=True)
        unsaid = {key: options[key] for key in options if key not in named and "options" in last}
        earlier = unsaid | last.get("options", {})
        values["options"] = _newer(kept, earlier, options) if kept.keys() == options.keys() else kept
    labels = LabelMerge(scheme, last)
    values["labels"] = labels.merged(definition.labels)
    scheme = _save(load, scheme or Scheme(project=load.project, name=question.name), values, labels.dropped)
    return now | {"id": scheme.pk, "label_ids": labels.ids}


def _kept_whole(load: Load, definition: Definition, last: Plain) -> Definition | None:
    """0.1.0 ignored `turn_level`, so a scheme that it set up goes on asking about the item while it is in use."""
    question = definition.question
    if not (question.options.turn_level and last and last.get("kept_whole", True)):
        return None
    scheme = load.project.schemes.filter(pk=last["id"], type=question.type).first()
    if scheme is None or scheme.question.about_steps or not schemes.uses_of(scheme):
        return None
    load.tell(
        f"Warning: {scheme.name} is in use as a question about the whole item, so its turn_level has no effect. "
        "To ask it of each step, add a scheme with another name."
    )
    options = scheme.question.options.model_dump(mode="json")
    return definition.with_options(
        **{key: options[key] for key in options if key.startswith("turn_") or key == "target_field"}
    )


def _newer(current: Mapping[str, Any], last: Mapping[str, Any], said: Mapping[str, Any]) -> Plain:
    """`current`, with what the file says now and did not say last time."""
    return {**current, **{key: value for key, value in said.items() if key not in last or last[key] != value}}


def _save(load: Load, scheme: Scheme, values: Plain, dropped: set[int]) -> Scheme:
    try:
        new = build(values["type"], scheme.name, values["description"], values["options"], values["labels"])
    except Invalid as error:
        raise Conflict(f"With the changes made on the site, {scheme.name} cannot be used. {error}") from None
    values["options"] = new.options.model_dump(mode="json", exclude_defaults=True)
    if scheme.pk:
        layout = Layout.of(load.project)
        schemes.require_answers_kept(scheme, new, dropped)
        schemes.require_span_texts_kept(scheme, new, layout, layout)
        if all(getattr(scheme, key) == value for key, value in values.items()):
            return scheme
    saved, added = load.project.schemes.update_or_create(name=scheme.name, defaults=values)
    load.actor.log("scheme.changed", f'{"Added" if added else "Changed"} the scheme "{saved.name}".')
    return saved


class LabelMerge:
    """Merges the labels that the file lists into a scheme's stored ones, which keep their ids."""

    def __init__(self, scheme: Scheme | None, last: Plain) -> None:
        self.scheme = scheme
        stored = schemes.stored_labels(scheme) if scheme else []
        self.current: dict[int, Plain] = {label["id"]: label for label in stored}
        self.last = {label["name"]: label for label in last.get("labels", [])}
        self.last_ids: dict[str, int] = last.get("label_ids", {})
        self.ids: dict[str, int] = {}  # by name in the file
        self.dropped: set[int] = set()  # listed last time, and not now

    def merged(self, listed: list[Plain]) -> list[Plain]:
        if not listed and not self.last:
            return self.scheme.labels if self.scheme else []
        self._match(listed)
        labels = self.current | {self.ids[label["name"]]: self._updated(label) for label in listed}
        was_listed = set(self.last_ids.values()) if self.scheme and self.scheme.labels else set(self.current)
        for id_ in was_listed & set(self.current) - set(self.ids.values()):
            if labels[id_].get("merged_into") is None:
                self.dropped.add(id_)
                labels[id_] = labels[id_] | {"retired": True}
        order = [*self.ids.values(), *labels] if list(self.ids) != list(self.last) else list(labels)
        return self._without_unused([labels[id_] for id_ in dict.fromkeys(order)]) if listed else []

    def _without_unused(self, labels: list[Plain]) -> list[Plain]:
        """Delete the dropped labels, but keep one, retired, while a model's answer or a merged label may use it."""
        if not self.dropped or (self.scheme and schemes.uses_of(self.scheme)):
            return labels
        unused = self.dropped - {label.get("merged_into") for label in labels}
        return [label for label in labels if label["id"] not in unused]

    def _match(self, listed: list[Plain]) -> None:
        """Find each listed label among the stored ones, by the surest sign first, or give it a new id."""
        by_name = {label["name"]: id_ for id_, label in self.current.items()}
        by_alias = {name: id_ for id_, label in self.current.items() for name in label.get("aliases", ())}
        free, found = set(self.current), {}
        for index, own_name in ((self.last_ids, True), (by_name, True), (by_alias, True), (by_name, False)):
            for label in (label for label in listed if label["name"] not in found):
                names = [label["name"]] if own_name else label["aliases"]
                match = next((index[name] for name in names if index.get(name) in free), None)
                if match is not None:
                    found[label["name"]] = match
                    free.remove(match)
        fresh = count(max(self.current, default=0) + 1)
        self.ids = {label["name"]: found.get(label["name"]) or next(fresh) for label in listed}

    def _updated(self, listed: Plain) -> Plain:
        id_ = self.ids[listed["name"]]
        current = self.current.get(id_, {"id": id_, "name": listed["name"]})
        label = _newer(current, self.last.get(listed["name"], {}) if id_ in self.current else {}, listed)
        if current["name"] not in listed["aliases"] or listed["name"] in self.last:
            label["name"] = current["name"]  # only a new name with the present one as its alias renames
        label["aliases"] = list(dict.fromkeys([*current.get("aliases", ()), *listed["aliases"]]))
        return {key: value for key, value in label.items() if value}


class Schemes(Block):
    unused = {
        f"{KEY}.dynamic_options": ALL_LABELS,
        f"{KEY}.dynamic_options_field": ALL_LABELS,
        f"{KEY}.use_predefined_labels": "List the labels, or name a file with one label a line.",
        f"{KEY}.allow_discontinuous": "A span is one stretch of text. Mark each part by itself.",
        f"{KEY}.entity_linking": "Spans are not linked to a knowledge base.",
        f"{KEY}.labels.abbreviation": "Use displayed_label for a shorter name.",
        f"{KEY}.turn_binding.placement": "A step's controls are always in view, under it.",
        f"{KEY}.turn_binding.runs": "Steps are not chosen by run, so those of every run are asked about.",
        f"{KEY}.turn_label": "A step's controls are headed by the description.",
        f"{KEY}.auto_advance": "A key saves at once where the page has one single-choice question.",
        f"{KEY}.show_progress": "Progress is always shown.",
        f"{KEY}.show_distribution_chart": "No chart is drawn.",
        f"{KEY}.visual_display": "Links are listed beside the text, and no arcs are drawn.",
        f"{KEY}.link_types.max_spans": "A link joins two spans.",
    }

    annotation_schemes: list[Any] = Field(min_length=1, max_length=100)
    # Why an edit keeps the meaning. It covers only the load in which it is new, so a forgotten one excuses nothing.
    harmless_edit: str = Field("", max_length=1000)
    _found: list[Definition] = PrivateAttr([])

    def check(self, file: ProjectFile) -> None:
        shown = file.block(ItemLayout)
        defaults = (
            {
                "target_field": shown.span_field,
                "items_key": shown.layout.text_key,
                "turn_field": shown.steps_field,
            }
            if shown
            else {}
        )
        texts: list[str] = []  # of the pure_display entries since the last question
        for place, entry in enumerate(self.annotation_schemes):
            if not isinstance(entry, dict):
                file.error((KEY, place), "It must be a mapping with annotation_type, name and description.")
                continue
            if entry.get("annotation_type") == "pure_display":
                texts += [each.text for each in [file.validate(PureDisplay, entry, (KEY, place))] if each]
                continue
            found = [
                definition
                for part in entries_in(file, entry, (KEY, place))
                for definition in definitions(file, part, (KEY, place), defaults | self._spans_field(entry))
            ]
            if found and texts:
                found[0], texts = _with_text(file, found[0], "text_above", texts), []
            self._found.extend(found)
            for name in [each.question.name for each in found] or [str(entry.get("name", ""))]:
                if name and name in file.scheme_names:
                    file.error((KEY, place, "name"), f"Another scheme is named {name!r} too.")
                file.scheme_names.append(name)
        if self._found and texts:
            self._found[-1] = _with_text(file, self._found[-1], "text_below", texts)
        elif texts and not file.errors:
            file.error(KEY, "It needs a question. A pure_display only shows words.")
        file.questions |= {each.question.name: each.question for each in self._found}
        self._check_together(file, shown)

    def _spans_field(self, entry: Plain) -> Plain:
        """Links lie in the field that their span scheme marks."""
        spans = (each.question for each in self._found if each.question.name == entry.get("span_schema"))
        return next(({"target_field": each.target_field} for each in spans), {})

    def _check_together(self, file: ProjectFile, shown: ItemLayout | None) -> None:
        places = {each.question.name: each.at for each in self._found}
        faulty = set(file.scheme_names) - set(places)
        for name, option, message in page_problems(list(file.questions.values()), unchecked=faulty):
            file.error((*places[name], option), message)
        if shown is None:
            return
        shown.show_too(key for each in pairs_among(file.questions.values()) for key in each.side_keys)
        # What a question needs of each step may be a key of the steps, and so no column.
        whole = (
            each for each in self._found if not (each.question.about_steps and each.question.further_keys)
        )
        shown.show_too(key for each in whole for key in each.fields)
        keys = shown.layout.displayed_keys
        for each in self._found:
            if not each.question.text_key(keys):
                file.error(
                    (*each.at, "turn_binding" if each.question.about_steps else "target_field"),
                    f"It must be a displayed field: {', '.join(keys)}.",
                )

    def apply(self, load: Load) -> None:
        harmless = load.changed("harmless_edit", self.harmless_edit) and bool(self.harmless_edit.strip())
        merge_schemes(load, self._found, harmless=harmless)

    def finish(self, load: Load) -> None:
        for each in self._found:
            try:
                pairs.require_sides(load.project, each.question)
            except Invalid as error:
                load.tell(f"Warning: {error}")
        _warn_of_nothing_to_ask(load, [each.question for each in self._found])

    @classmethod
    def dump(cls, project: Project) -> dict[str, Any]:
        return {KEY: [_entry(scheme) for scheme in project.schemes.all()]}


def _with_text(file: ProjectFile, found: Definition, option: str, texts: list[str]) -> Definition:
    try:
        own = getattr(found.question.options, option)
        return found.with_options(**{option: "\n\n".join(filter(None, [*texts, own]))})
    except Invalid as error:
        file.error(found.at, f"The pure_display beside it does not fit. {error}")
        return found


def _warn_of_nothing_to_ask(load: Load, questions: Sequence[Question]) -> None:
    if not (asking := [each for each in questions if each.about_steps or each.scores_texts]):
        return
    layout, items = Layout.of(load.project), load.project.corpus().order_by("position")[:ITEMS_TRIED]
    shown = [layout.visible(fields) for fields in items.values_list("fields", flat=True)]
    for question in asking:
        if shown and not any(map(question.on_item, shown)):
            part = "step" if question.about_steps else "list of texts"
            load.tell(
                f"Warning: {question.name} finds no {part} to ask about in the first {words.count(len(shown), 'item')}."
            )


def _entry(scheme: Scheme) -> dict[str, Any]:
    question = scheme.question
    entry = {"annotation_type": scheme.type, "name": scheme.name, "description": scheme.description}
    entry |= question.options.model_dump(mode="json", exclude_defaults=True)
    if question.pair or question.step_pair:
        entry["items_key"] = question.options.items_key  # in a file, its default is the text column
    if hasattr(question.options, "question_field"):
        entry["question_field"] = question.options.question_field  # in a file, its default is "question"
    if not scheme.labels:
        return entry
    labels = question.label_set
    former: dict[int, list[str]] = {label.id: [] for label in labels.kept}
    for name, label in labels.by_name.items():
        former[label.id] += [name] * (name != label.name)
    return entry | {"labels": [_label(label, former[label.id]) for label in labels.kept]}


def _label(label: Label, aliases: list[str]) -> str | dict[str, Any]:
    keys = {
        "displayed_label": label.display,
        "tooltip": label.tooltip,
        "key_value": label.key,
        "color": label.color,
        "retired": label.retired,
        "aliases": aliases,
    }
    given = {key: value for key, value in keys.items() if value}
    return {"name": label.name, **given} if given else label.name
