"""The step of an aim that chooses its model."""

from typing import Any

from django import forms

from annotation.aims import MODEL_WORDS
from annotation.columns import sampled_items
from annotation.ready_made import CellReader
from judging import actions, connections, labellers, probing
from judging.models import Connection, Labeller
from judging.providers import PROVIDERS
from projects.aims.forms import StepForm, Ways
from projects.aims.guide import Advice, AimStep, Button, Guide
from projects.models import Project
from projects.options import Layout
from projects.tables import BadRow, as_number
from projects.words import free_name

ASK_THE_OPERATOR = (
    "Only the site’s operator, who made its first account, can connect a model. Ask them to open this page."
)
CONFIDENCE_WORDS = ("conf", "prob", "score")


def _failed(connection: Connection | None) -> bool:
    return bool(connection and connection.tested_at and not connection.test_passed)


def working_connections(project: Project) -> list[Connection]:
    """The language models that have not failed their last test, the newest first."""
    return [each for each in connections.language_models(project).order_by("-id") if not _failed(each)]


def working_labellers(guide: Guide) -> list[Labeller]:
    """The labellers of the aim's questions whose connection has not failed its last test, the newest first."""
    every = guide.project.labellers.select_related("connection").order_by("-id")
    return [
        each for each in every if not _failed(each.connection) and labellers.schemes_of(each, guide.schemes)
    ]


def _add_labeller(form: StepForm, name: str, kind: str, **parts: Any) -> None:
    taken = form.project.labellers.values_list("name", flat=True)
    actions.save_labeller(form.actor, None, free_name(name[:90], taken), kind, **parts)


def _answer_columns(guide: Guide) -> list[str]:
    """The hidden columns that mostly hold answers to the aim's question, those named like a model's first."""
    layout, rows = Layout.of(guide.project), sampled_items(guide.project)
    readers = [CellReader(scheme.question, layout) for scheme in guide.schemes]

    def holds_answers(column: str) -> bool:
        filled = [row for row in rows if row.get(column) not in (None, "")]
        read = (sum(each.read(row[column], row).value is not None for row in filled) for each in readers)
        return 2 * max(read) > len(filled)

    names = dict.fromkeys(name for row in rows for name in row if name not in layout.open_keys)
    return sorted(filter(holds_answers, names), key=lambda name: not _is_a_models(name))


def _is_a_models(column: str) -> bool:
    return any(word in f"{column.lower()}_" for word in MODEL_WORDS)


def _is_share(cell: Any) -> bool:
    try:
        return 0 <= as_number(cell) <= 1
    except BadRow:
        return False


class PredictionsForm(StepForm):
    title = "Answers that are in my file"
    about = "If a model has already answered, and its answers are a column of your file, no model is called."

    field = forms.ChoiceField(label="Column with the model’s answers")
    confidence_field = forms.ChoiceField(
        label="Column with its confidence",
        required=False,
        help_text="A number from 0 to 1 for how sure the model was. It helps, and you can do without it.",
    )

    def prepare(self) -> None:
        columns, rows = _answer_columns(self.guide), sampled_items(self.project)
        self.offer("field", [(name, name) for name in columns], columns[0])
        shown = Layout.of(self.project).open_keys
        shares = [name for name, cell in rows[0].items() if name not in shown and _is_share(cell)]
        likely = [name for name in shares if any(word in name.lower() for word in CONFIDENCE_WORDS)]
        self.offer(
            "confidence_field", [("", "No column"), *zip(shares, shares, strict=True)], "".join(likely[:1])
        )

    def save(self) -> None:
        _add_labeller(self, self.cleaned_data["field"], "static", settings=self.cleaned_data)


class KnownModelForm(StepForm):
    title = "A model that is connected"
    about = (
        "The model gets your question, its answers and one item at a time. No item is sent until you start."
    )

    connection = forms.ChoiceField(label="Model")

    def prepare(self) -> None:
        self.offer("connection", [(each.pk, str(each)) for each in working_connections(self.project)])

    def save(self) -> None:
        connection = connections.language_models(self.project).get(pk=self.cleaned_data["connection"])
        _add_labeller(self, connection.name, "llm", connection=connection)


def _used_elsewhere(project: Project) -> list[Connection]:
    """Other projects' language models that passed their test, the newest first, and each server's model once."""
    passed = Connection.objects.filter(test_passed=True, project__archived=False).select_related("project")
    found: dict[tuple[str, ...], Connection] = {}
    for each in [*working_connections(project), *passed.order_by("-id")]:
        found.setdefault((each.provider, each.base_url, each.model, each.sealed_key), each)
    return [
        each for each in found.values() if each.project_id not in (None, project.pk) and each.protocol.chats
    ]


class ReuseForm(StepForm):
    title = "A model from another project"
    about = "This project gets its own copy of the connection, with its key. No item is sent until you start."

    connection = forms.ChoiceField(label="Model")

    def prepare(self) -> None:
        self.found = {str(each.pk): each for each in _used_elsewhere(self.project)}
        self.offer(
            "connection", [(pk, f"{each.name}, from {each.project}") for pk, each in self.found.items()]
        )

    def save(self) -> None:
        connection = connections.copy_to(self.project, self.found[self.cleaned_data["connection"]])
        _take_up(self, connection)


def _take_up(form: StepForm, connection: Connection) -> None:
    """Log a saved connection, and give it a labeller if the aim needs one."""
    form.actor.log("connection.saved", f"Saved the connection “{connection.name}”.")
    if LABELLER in form.guide.aim.steps and not connection.labellers.exists():
        _add_labeller(form, connection.name, "llm", connection=connection)


class ConnectForm(StepForm):
    title = "Connect a model"
    about = "Name a language model that this server can call. No item is sent to it until you start."
    button = "Connect"
    folded = ("input_price", "output_price")

    provider = forms.ChoiceField(
        label="Provider",
        choices=[(name, each.title) for name, each in PROVIDERS.items() if each.chats and each.answers_live],
    )
    model = forms.CharField(label="Model", max_length=200, help_text="As the provider names it.")
    base_url = forms.CharField(
        label="Address",
        max_length=500,
        required=False,
        help_text="Leave it empty for the provider’s usual one. Your own server has one like http://localhost:8001/v1.",
    )
    api_key = forms.CharField(
        label="Key",
        max_length=4000,
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="The provider’s API key. Your own server may need none.",
    )
    test = forms.BooleanField(
        label="Test the connection now",
        required=False,
        initial=True,
        help_text="The test makes one or two calls of a few words, which the provider bills like any other.",
    )
    input_price = forms.FloatField(
        label="Dollars for a million tokens sent",
        min_value=0,
        required=False,
        help_text="Without these two, the provider’s list price is used, where it is known.",
    )
    output_price = forms.FloatField(
        label="Dollars for a million tokens received", min_value=0, required=False
    )

    def prepare(self) -> None:
        self.mending = _failed_connection(self.project)
        if self.mending:
            self.initial = {name: getattr(self.mending, name, None) for name in self.fields} | {"test": True}

    def save(self) -> None:
        given = dict(self.cleaned_data)
        test, key = given.pop("test"), given.pop("api_key") or None
        taken = connections.usable_by(self.project).values_list("name", flat=True)
        name = self.mending.name if self.mending else free_name(given["model"][:90], taken)
        untested = {"tested_at": None, "test_report": ""}
        connection = connections.save_connection(self.project, name, api_key=key, **given, **untested)
        if test:
            probing.start(self.project, connection)
        _take_up(self, connection)


def _failed_connection(project: Project) -> Connection | None:
    own = connections.language_models(project).filter(project=project)
    return own.filter(test_passed=False).exclude(tested_at=None).order_by("-id").first()


def may_connect(guide: Guide) -> bool:
    user = guide.actor.member and guide.actor.member.user
    return bool(user and user.is_superuser)


def _labeller_forms(guide: Guide) -> Ways:
    """The likeliest way comes first: correcting a failed connection, or a column that is named like a model's."""
    columns, connecting = _answer_columns(guide), _connection_forms(guide)
    known: Ways = {"known": KnownModelForm} if working_connections(guide.project) else {}
    file: Ways = {"file": PredictionsForm} if columns else {}
    if _failed_connection(guide.project):
        return connecting | known | file
    return file | known | connecting if columns and _is_a_models(columns[0]) else known | connecting | file


def _connection_forms(guide: Guide) -> Ways:
    if not may_connect(guide):
        return {}
    new: Ways = {"new": ConnectForm}
    reuse: Ways = {"reuse": ReuseForm} if _used_elsewhere(guide.project) else {}
    return new | reuse if _failed_connection(guide.project) else reuse | new


def _test_outcome(guide: Guide) -> str:
    newest = guide.project.connections.order_by("-id").first()
    if not (newest and newest.test_passed):
        return ""
    return f"“{newest.model or newest.name}” answered a test call. A run stops early if its labels cannot be read."


def _model_todo(guide: Guide, step: AimStep, text: str, ready: bool) -> Advice | None:
    if ready:
        testing = probing.under_way(guide.project)
        untested = testing and Connection.objects.filter(pk__in=testing, tested_at=None).exists()
        return (
            Advice(
                "The model is being asked one short question.", heading="Testing the connection", waits=True
            )
            if untested
            else None
        )
    if not (step.forms and step.forms(guide)):
        return Advice(text, detail=ASK_THE_OPERATOR)
    url = guide.url("aim-step", "model")
    if failed := _failed_connection(guide.project):
        said = f"The test of {failed.model} failed. {failed.test_report}"
        return Advice(said, [Button("Correct the connection", url)])
    return Advice(text, [Button(step.title, url)])


def _labeller_todo(guide: Guide) -> Advice | None:
    text = "Connect a language model, or use a model’s answers that are already in your file."
    return _model_todo(guide, LABELLER, text, bool(working_labellers(guide)))


def _connection_todo(guide: Guide) -> Advice | None:
    text = "Connect the language model that will follow your instructions."
    return _model_todo(guide, CONNECTION, text, bool(working_connections(guide.project)))


LABELLER = AimStep(
    "model",
    "Choose the model",
    _labeller_todo,
    setup=True,
    forms=_labeller_forms,
    repeatable=True,
    outcome=_test_outcome,
)
CONNECTION = AimStep(
    "model",
    "Connect a model",
    _connection_todo,
    setup=True,
    forms=_connection_forms,
    repeatable=True,
    outcome=_test_outcome,
)
