"""The model that a project's judge and assistant use unless they name their own."""

from typing import Any

from potato_site.project_file.block import Block
from potato_site.project_file.changes import Load
from potato_site.project_file.file import ProjectFile
from potato_site.project_file.model_keys import AiSupportKeys, dump_connection
from projects.models import Project

CONNECTION = "ai_support"


class AiSupport(Block):
    order = 50
    unused = {
        "ai_support.cache_config": "Answers are always stored, and never asked for twice.",
        "ai_support.option_highlighting": "The model's answer is shown as a suggestion or a hint.",
    }

    ai_support: AiSupportKeys = AiSupportKeys()

    def check(self, file: ProjectFile) -> None:
        if self.ai_support.enabled or self.ai_support.names_model:
            self.ai_support.check(file, "ai_support")

    def apply(self, load: Load) -> None:
        if self.ai_support.names_model:
            self.ai_support.connection(load, CONNECTION)

    @classmethod
    def dump(cls, project: Project) -> dict[str, Any]:
        connection = project.connections.filter(name=CONNECTION).first()
        if connection is None:
            return {}
        keys = {
            "enabled": True,
            "endpoint_type": connection.provider,
            "ai_config": dump_connection(connection),
        }
        return {"ai_support": keys}
