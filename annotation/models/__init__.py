from annotation.models import quality, review
from annotation.models.answers import Answer, Visibility
from annotation.models.exposure import Exposure, Seal, TotalsRead
from annotation.models.ledger import Flag, Purpose, Request, Seat, Vacancy
from annotation.models.suggestions import StoredSuggestion

__all__ = [
    "Answer",
    "Exposure",
    "Flag",
    "Purpose",
    "Request",
    "Seal",
    "Seat",
    "StoredSuggestion",
    "TotalsRead",
    "Vacancy",
    "Visibility",
    "quality",
    "review",
]
