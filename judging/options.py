"""This app's project settings: model runs, the budget, inline verdicts and the assistant."""

from django.db.models import F, Q
from pydantic import NonNegativeInt

from annotation.models import Request
from judging.models.connections import MAX_CONCURRENCY, Connection
from projects.digests import digest, toss
from projects.models import Project
from projects.options import Section, setting

DEFAULT_CONCURRENCY = 32
DEFAULT_RETRIES = 2


class Runtime(Section):
    section = "model_runtime"

    concurrency: int | None = setting(None, ge=1, le=MAX_CONCURRENCY)
    batch_size: int = setting(256, ge=1, le=5000)
    retries: int = setting(DEFAULT_RETRIES, ge=0, le=10)
    use_batches: bool = False  # large runs go through the provider's batch API, unless they are told not to


class ModelBudget(Section):
    section = "model_budget"

    model_usd: float | None = setting(None, ge=0)


class Embeddings(Section):
    section = "embeddings"

    connection: str = setting(
        "",
        "Embedding model",
        "Items' texts are sent to it. Without one, only words are read. A change gives a new version to each "
        "trained labeller that reads embeddings, and so makes its certificates stale.",
    )

    @classmethod
    def chosen(cls, project: Project) -> Connection | None:
        """The connection that the project names: its own, or else a shared one."""
        named = Connection.objects.filter(
            Q(project=project) | Q(project=None), name=cls.of(project).connection
        )
        return named.order_by(F("project").asc(nulls_last=True)).first()

    @staticmethod
    def id_of(connection: Connection) -> str:
        """A digest of what decides a connection's vectors."""
        return digest([connection.provider, connection.model, connection.base_url, connection.extra_body])[
            :16
        ]


class Inline(Section):
    section = "inline_judge"

    schemes: tuple[int, ...] = ()  # the ids of the schemes whose judge is shown
    compute_on_demand: bool = False


class Assistant(Section):
    section = "assistant"

    connection: int | None = None
    everywhere: bool = False
    # Otherwise: for the item at each position, the positions of the schemes to help with.
    places: dict[NonNegativeInt, tuple[NonNegativeInt, ...]] = {}
    # The share of pairs of person and item that get no hint.
    holdout: float = setting(0, ge=0, le=1, key="ai_support.holdout.fraction")
    salt: str = setting("", key="ai_support.holdout.salt")
    temperature: float | None = None
    max_tokens: int | None = None

    @property
    def on(self) -> bool:
        return self.connection is not None and (self.everywhere or bool(self.places))

    def helps(self, project: Project, request: Request) -> bool:
        if not self.on or not (self.everywhere or request.item.position in self.places):
            return False
        pair = f"hint:{self.salt or project.seed}:{request.member_id}:{request.item.external_id}"
        return not toss(pair, self.holdout)
