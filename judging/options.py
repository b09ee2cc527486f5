"""A project's settings for model runs."""

from pydantic import Field

from judging.models.connections import MAX_CONCURRENCY
from projects.sections import Section

DEFAULT_CONCURRENCY = 32


class Runtime(Section):
    section = "model_runtime"

    concurrency: int | None = Field(None, ge=1, le=MAX_CONCURRENCY)
    batch_size: int = Field(256, ge=1, le=5000)
    retries: int = Field(2, ge=0, le=10)


class ModelBudget(Section):
    section = "model_budget"

    model_usd: float | None = Field(None, ge=0)
