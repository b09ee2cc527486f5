"""The steps with which every aim begins, a file and a question, and the aim of labelling with a team."""

import re

from django import forms
from django.db.models import Sum
from django.urls import reverse

from annotation import assignment
from annotation.agreement.reports import AgreementReport
from annotation.codebook import schemes
from annotation.codebook.forms import NewLabelsField
from annotation.columns import sampled_values
from annotation.ledger import NEWCOMERS_EXPECTED
from annotation.models import MemberState, PendingItem, Purpose, Request
from annotation.options import Assignment
from annotation.progress import Progress, of_member, on_withdrawn, standing_labels
from annotation.review import cases
from projects import panels
from projects.accounts import invitations
from projects.aims.forms import Quote, QuotedForm, StepForm, start_step
from projects.aims.guide import Advice, AimStep, Button, Guide, ProjectAim
from projects.models import Project, Role
from projects.options import Enrolment
from projects.templatetags.ui import percent
from projects.words import count, free_name

# Words in the names of columns that hold labels, a model's first.
MODEL_WORDS = ("predict", "machine", "llm", "gpt", "judge", "verdict", "model_")
LABEL_WORDS = (*MODEL_WORDS, "label", "human", "gold", "class")
MOST_GUESSED = 20
SMALL_WORD = re.compile(
    r".|an|the|th(is|at|ese)|is|are|was|were|be|do(es)?|did|ha(s|ve|d)|can|(sh|w)ould|will|its?"
    r"|of|in|on|to|for|with|about|and|or|what|which|how|who"
)
# The words for each choice, the labels for each item, and the share of items that get them.
SHARINGS: dict[str, tuple[str, int | None, float]] = {
    "fifth": ("One, and two on a random fifth, which shows how far people agree", 2, 0.2),
    "one": ("One", 1, 1),
    "two": ("Two", 2, 1),
    "three": ("Three", 3, 1),
}


def _file_todo(guide: Guide) -> Advice | None:
    if guide.project.size:
        return None
    detail = "A spreadsheet, CSV or JSON file will do, with one item in each row. You see a preview first."
    return Advice(guide.aim.file, [Button("Import a file", guide.url("import"))], detail)


def short_name(question: str) -> str:
    """Such as "writer_enjoy_meal", for "Did the writer enjoy the meal?"."""
    words = [word for word in re.findall(r"\w+", question.lower()) if not SMALL_WORD.fullmatch(word)]
    return "_".join(words[:3])[:40] or "answer"


class QuestionForm(StepForm):
    about = "People answer this question about each item, by choosing one of the answers."
    folded = ("name",)

    description = forms.CharField(
        label="Question",
        max_length=2000,
        widget=forms.TextInput({"dir": "auto"}),
        help_text="Such as: Did the writer enjoy the meal?",
    )
    labels = NewLabelsField(
        label="Answers", help_text="One on each line. To explain one, write: positive | The writer is pleased"
    )
    name = forms.CharField(
        label="Short name",
        max_length=100,
        required=False,
        help_text="It heads the column in exports. If you leave it empty, it is made from the question’s words.",
    )

    def prepare(self) -> None:
        columns = sampled_values(self.project, MOST_GUESSED)
        guessed = (name for word in LABEL_WORDS for name in columns if word in name.lower())
        if column := next((name for name in guessed if "conf" not in name.lower()), None):
            field = self.fields["labels"]
            field.initial = columns[column]
            field.help_text = (
                f"These are from your file’s column “{column}”. Add any that are missing. {field.help_text}"
            )

    def clean_labels(self) -> list[dict[str, str]]:
        if len(self.cleaned_data["labels"]) < 2:
            raise forms.ValidationError("Give at least two answers, each on its own line.")
        return self.cleaned_data["labels"]

    def links(self) -> list[Button]:
        other = reverse("admin:projects_scheme_add", query={"project": self.project.pk})
        return [Button("Ask for another kind of answer, such as a rating or marked text", other)]

    def save(self) -> None:
        given, taken = self.cleaned_data, (each.name for each in self.actor.schemes)
        given["name"] = given["name"] or free_name(short_name(given["description"]), taken)
        schemes.add(self.actor, type="radio", **given)


def _question_todo(guide: Guide) -> Advice | None:
    if guide.schemes:
        return None
    return Advice(
        "Say what you want to know about each item, and list the possible answers.",
        [Button("Write the question", guide.url("aim-step", "question"))],
        "This aim cannot use the kind of question that the project has so far." * bool(guide.actor.schemes),
    )


FILE = AimStep("file", "Add your file", _file_todo, setup=True)
QUESTION = AimStep(
    "question", "Write the question", _question_todo, setup=True, forms=lambda guide: {"new": QuestionForm}
)


def label_button(guide: Guide) -> Button:
    return Button("Label items", guide.url("annotate"))


def invite_button(guide: Guide) -> Button:
    url = reverse("admin:projects_invitation_add", query={"project": guide.project.pk})
    return Button("Invite people to help", url)


class TeamForm(QuotedForm):
    about = "Starting gives you a link to send to your team. Each person then gets their own items."
    button = "Start, and get the link"

    sharing = forms.ChoiceField(label="People for each item")
    people = forms.IntegerField(
        label="People to invite",
        min_value=1,
        max_value=1000,
        initial=5,
        help_text="Not counting you. The link lets this many join.",
    )

    def prepare(self) -> None:
        super().prepare()
        self.fields["scheme"].widget = forms.HiddenInput()  # a team answers every question
        now, self.sharings = Assignment.of(self.project), dict(SHARINGS)
        if (now.labels_per_item, now.overlap_share) != SHARINGS["one"][1:]:  # a new project's
            words = "Everyone" if now.everyone_labels_everything else "As it is set now"
            self.sharings = {"set": (words, now.labels_per_item, now.overlap_share), **SHARINGS}
        choices = [(name, words) for name, (words, _, _) in self.sharings.items()]
        self.offer("sharing", choices, choices[0][0])

    def quote(self) -> Quote:
        _, people, share = self.sharings[self.value("sharing")]
        labels = round(self.project.size * (1 + share * ((people or self.value("people")) - 1)))
        note = f"For {count(self.project.size, 'item')}. Labels that came in your file count towards it."
        return Quote(f"{'About ' * (share < 1)}{labels:,}", note, "$0", "This aim calls no model.")

    def links(self) -> list[Button]:
        return [
            Button("Preview the page", self.guide.url("preview")),
            Button("Write instructions", reverse("admin:projects_project_change", args=[self.project.pk])),
        ]

    def save(self) -> str:
        _, people, share = self.sharings[self.cleaned_data["sharing"]]
        order = {"order": "fixed"} if Assignment.of(self.project).order == "engine" else {}
        panels.change(self.actor, "assignment", {"labels_per_item": people, "overlap_share": share, **order})
        return invitations.to_project(self.actor, Role.ANNOTATOR, uses=self.cleaned_data["people"])


def _team_started(guide: Guide) -> bool:
    project = guide.project
    return Assignment.of(project).order != "engine" and (
        project.members.filter(active=True)[1:2].exists()
        or project.invitations.live().exists()
        or Enrolment.of(project) != Enrolment()
        or any(expected(project) for expected in NEWCOMERS_EXPECTED)
        or MemberState.objects.filter(member__project=project, answered__gt=0).exists()
    )


def _labels_given_and_wanted(project: Project) -> tuple[int, int]:
    states = MemberState.objects.filter(member__project=project)
    given = standing_labels(project, states.aggregate(given=Sum("answered", default=0))["given"])
    goal = Progress(project, None, 0, given).team_goal
    if goal is None:  # everyone labels everything, so those who have begun must finish
        gone = on_withdrawn(project)
        begun = states.filter(answered__gt=0, member__active=True).values_list("member", "answered")
        left = sum(max(project.size - done + gone.get(member, 0), 0) for member, done in begun)
        return given, given + left if given else project.size
    on_screens = project.requests.filter(status=Request.Status.OPEN, purpose=Purpose.ASSIGNED)
    unfinished = (
        assignment.behind(project)
        or PendingItem.objects.filter(project=project, places__gt=0).exists()
        or on_screens.exists()
    )
    return given, max(goal, given + 1) if unfinished else given


def _has_seen_all(guide: Guide) -> bool:
    own = guide.actor.member and of_member(guide.actor.member)
    return bool(own and own.mine - own.my_withdrawn >= guide.project.size)


def _label_todo(guide: Guide) -> Advice | None:
    given, wanted = _labels_given_and_wanted(guide.project)
    if given >= wanted:
        return None
    several = (Assignment.of(guide.project).labels_per_item or 1) > 1
    yours = "You have been through every item." if _has_seen_all(guide) else "You can label too."
    return Advice(
        f"Your team has given {given:,} of about {count(wanted, 'label')}.",
        [label_button(guide), invite_button(guide)],
        yours + " An item’s second label must come from another person." * several,
        (given, wanted),
    )


def _review_todo(guide: Guide) -> Advice | None:
    if not (waiting := cases.waiting(guide.actor).count()):
        return None
    return Advice(
        f"People disagreed on {count(waiting, 'answer')}. Read each, and choose the one to keep.",
        [Button("Settle the disagreements", guide.url("review")), Button("Export now", guide.url("export"))],
    )


def _team_result(guide: Guide) -> Advice:
    text, scheme = (
        f"Your team has labelled the project’s {count(guide.project.size, 'item')}.",
        guide.schemes[0],
    )
    summary = AgreementReport(scheme).for_reader(guide.actor).part()
    found = summary and summary["ceiling"] and summary["ceiling"]["agreement"]
    if found and found["lo"] is not None and scheme.question.one_label:
        text += (
            f" Two people gave the same answer to “{scheme.description or scheme.name}” "
            f"{percent(found['value'])} of the time ({percent(found['level'])} interval "
            f"{percent(found['lo'])} to {percent(found['hi'])}, n = {found['n']:,})."
        )
    buttons = [
        Button("Export the labels", guide.url("export")),
        Button("See agreement", guide.url("agreement")),
    ]
    return Advice(text, buttons)


TEAM = ProjectAim(
    title="Label with a team",
    about="Share the items among people, settle their disagreements, and export the labels. It needs no model.",
    order=10,
    precedence=0,
    file="Add the texts that your team will label.",
    steps=[
        FILE,
        QUESTION,
        start_step(
            "Choose how many people label each item, and get a link that invites them.",
            _team_started,
            lambda guide: {"team": TeamForm},
        ),
        AimStep("label", "Label the items", _label_todo),
        AimStep("review", "Settle disagreements", _review_todo),
    ],
    result=_team_result,
    evident=lambda project: True,
    people_label_all=True,
)
