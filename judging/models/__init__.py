from judging.models import alignment
from judging.models.connections import Connection
from judging.models.labellers import Labeller, Prediction, Version
from judging.models.runs import Call, Lane, ModelRun, Spending

__all__ = [
    "Call",
    "Connection",
    "Labeller",
    "Lane",
    "ModelRun",
    "Prediction",
    "Spending",
    "Version",
    "alignment",
]
