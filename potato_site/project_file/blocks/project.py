"""The project's name and folders, who may join, and the settings for review, agreement, gold questions and traces."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationInfo, model_validator

from annotation.gold.grading import regrade
from annotation.options import AgreementOptions, GoldQuestions, Review
from certification.otlp.options import TraceWaits
from potato_site.project_file.block import Block, Expanded, Keys, Load, ProjectFile, Secret, Word, keys_under
from potato_site.project_file.reader import read_text
from projects.accounts import keys
from projects.aims.guide import AIMS, ChosenAim, has_aim
from projects.errors import Invalid
from projects.lifecycle import slug_of
from projects.models import Project
from projects.options import Enrolment

EXPORT = "Choose the format when you export."
BUILT_IN = "The pages are built in."
KEY = "admin_api_key"
KEY_VARIABLE = "POTATO_ADMIN_API_KEY"
KEY_FILE = "admin_api_key.txt"


class Folder(Block):
    """`task_dir`, in a block of its own so that other paths resolve whatever else is wrong."""

    task_dir: Path = Path()

    def check(self, file: ProjectFile) -> None:
        try:
            file.root = (file.root / self.task_dir).resolve(strict=True)
        except (OSError, ValueError, RuntimeError):
            file.error("task_dir", f"There is no folder {self.task_dir} beside {file.path.name}.")


class ProjectKeys(Block):
    unused = {
        "export_annotation_format": EXPORT,
        "output_annotation_format": EXPORT,
        "site_dir": BUILT_IN,
        "ui": BUILT_IN,
        "server": "Use the top-level host and port.",
        "alert_time_each_instance": "The time spent on each item is recorded, and nobody is hurried.",
    }

    annotation_task_name: str = Field(min_length=1, max_length=200)
    project_slug: str = Field("", max_length=100, pattern=r"^[-\w]*$")
    annotation_instructions: str = ""
    output_annotation_dir: Path = Path("annotation_output")
    host: Expanded | None = None
    port: int | None = Field(None, ge=0, le=65535)
    ui_language: str = "en"

    @property
    def slug(self) -> str:
        return self.project_slug or slug_of(self.annotation_task_name)

    def output(self, file: ProjectFile) -> Path:
        """Where Potato kept its answers. It need not exist."""
        return file.inside(self.output_annotation_dir)

    def check(self, file: ProjectFile) -> None:
        if not self.slug:
            file.error("annotation_task_name", "It needs a letter or a digit, to make an address from.")
        if self.ui_language != "en":
            file.warn("ui_language", "Each person’s browser or own choice sets the language of their pages.")
        try:
            self.output(file)
        except ValueError as error:
            file.error("output_annotation_dir", f"{error}.")

    def apply(self, load: Load) -> None:
        values = {"name": self.annotation_task_name, "instructions": self.annotation_instructions}
        if changes := load.changes("project", values):
            Project.objects.filter(pk=load.project.pk).update(**changes)
            load.project.refresh_from_db(fields=list(changes))

    @classmethod
    def dump(cls, project: Project) -> dict[str, Any]:
        keys = {"annotation_task_name": project.name}
        if project.slug != slug_of(project.name):
            keys["project_slug"] = project.slug
        return keys | ({"annotation_instructions": project.instructions} if project.instructions else {})


class AimKey(Block):
    aim: str = ""

    def check(self, file: ProjectFile) -> None:
        if self.aim and self.aim not in AIMS.paths:
            file.error("aim", f"There is no aim {self.aim!r}. The aims: {', '.join(AIMS.paths)}.")

    def apply(self, load: Load) -> None:
        load.save(ChosenAim(name=self.aim) if self.aim else ChosenAim())

    @classmethod
    def dump(cls, project: Project) -> dict[str, Any]:
        return {"aim": ChosenAim.of(project).name} if has_aim(project) else {}


class UserConfig(keys_under("user_config", Enrolment)):  # type: ignore[misc]
    users: list[Word] = []


class People(Block):
    """Who may join, and the project's own API key."""

    user_config: UserConfig = UserConfig()
    require_password: bool = True
    require_no_password: bool = False
    admin_api_key: Secret | None = None

    def check(self, file: ProjectFile) -> None:
        if self.require_no_password or not self.require_password:
            key = "require_no_password" if self.require_no_password else "require_password"
            file.warn(key, "Everybody signs in, because blind labels depend on knowing who saw what.")

    @model_validator(mode="before")
    @classmethod
    def _inherit_key(cls, data: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        """As in Potato, the environment and then the key file stand in for a key that is not given."""
        file = info.context
        if file is None or file.environment is None or data.get(KEY):
            return data
        saved = file.root / KEY_FILE
        inherited = file.environment.get(KEY_VARIABLE)
        if not inherited and saved.is_file() and not saved.is_symlink():
            with suppress(Invalid):
                inherited = read_text(saved).strip()
        return data | {KEY: inherited} if inherited else data

    def apply(self, load: Load) -> None:
        load.save(Enrolment(names=tuple(self.user_config.users), **self.settings_for(Enrolment)))
        # A key from the environment must outlive a command that is run in another shell.
        taken_out = load.removed(KEY, [KEY] if load.file.document.data.get(KEY) else [])
        if (self.admin_api_key or taken_out) and load.changed(KEY, self.admin_api_key):
            secret = self.admin_api_key.get_secret_value() if self.admin_api_key else None
            keys.set_named(load.actor, KEY, secret)

    @classmethod
    def dump(cls, project: Project) -> dict[str, Any]:
        enrolment = Enrolment.of(project)
        users = {"users": list(enrolment.names)} if enrolment.names else {}
        return {"user_config": UserConfig.keys_for(enrolment, changed_only=False) | users}


class ReviewKeys(Keys, Review):
    pass


class AgreementKeys(Keys, AgreementOptions):
    pass


class ReviewAndAgreement(Block):
    review: ReviewKeys = ReviewKeys()
    agreement: AgreementKeys = AgreementKeys()

    def apply(self, load: Load) -> None:
        load.save(Review(**self.review.model_dump(exclude_unset=True)))
        load.save(AgreementOptions(**self.agreement.model_dump(exclude_unset=True)))

    @classmethod
    def dump(cls, project: Project) -> dict[str, Any]:
        given = {
            kind.section: kind.of(project).model_dump(exclude_defaults=True)
            for kind in (Review, AgreementOptions)
        }
        return {name: keys for name, keys in given.items() if keys}


class GoldKeys(Keys, GoldQuestions):
    pass


class GoldHandout(Block):
    """How gold questions are handed out. The questions themselves are chosen on the site or through the API."""

    unused = {
        "gold_standards": "Take gold questions from a column, under Items, and set their share in gold_questions.",
    }

    gold_questions: GoldKeys = GoldKeys()

    def apply(self, load: Load) -> None:
        if load.save(GoldQuestions(**self.gold_questions.model_dump())):
            regrade.ensure_queued(load.project)

    @classmethod
    def dump(cls, project: Project) -> dict[str, Any]:
        given = GoldQuestions.of(project).model_dump(exclude_defaults=True)
        return {"gold_questions": given} if given else {}


class TraceKeys(Keys, TraceWaits):
    pass


class ReceivedTraces(Block):
    traces: TraceKeys = TraceKeys()

    def apply(self, load: Load) -> None:
        load.save(TraceWaits(**self.traces.model_dump(exclude_unset=True)))

    @classmethod
    def dump(cls, project: Project) -> dict[str, Any]:
        given = TraceWaits.of(project).model_dump(exclude_defaults=True)
        return {"traces": given} if given else {}
