"""What calls cost."""

import re
from dataclasses import dataclass

from judging.models import Connection
from judging.providers.base import Usage

CHARACTERS_A_TOKEN = 3.5  # on the dear side for English; other scripts take more tokens
LIST_PRICES_AS_OF = "2025-11"
# US dollars for a million tokens: input, cached input, output. A connection's own prices come first.
LIST_PRICES = {
    "gpt-4o": (2.5, 1.25, 10.0),
    "gpt-4o-mini": (0.15, 0.075, 0.6),
    "gpt-4.1": (2.0, 0.5, 8.0),
    "gpt-4.1-mini": (0.4, 0.1, 1.6),
    "gpt-4.1-nano": (0.1, 0.025, 0.4),
    "gpt-5": (1.25, 0.125, 10.0),
    "gpt-5-mini": (0.25, 0.025, 2.0),
    "gpt-5-nano": (0.05, 0.005, 0.4),
    "claude-haiku-4-5": (1.0, 0.1, 5.0),
    "claude-sonnet-4-5": (3.0, 0.3, 15.0),
    "claude-opus-4-5": (5.0, 0.5, 25.0),
    "gemini-2.5-flash": (0.3, 0.03, 2.5),
    "gemini-2.5-flash-lite": (0.1, 0.01, 0.4),
}
SNAPSHOT_DATE = re.compile(r"-\d{4}-?\d\d-?\d\d$")
CACHE_WRITE_SURCHARGE = 0.25


@dataclass(frozen=True)
class Price:
    input: float
    cached: float
    output: float
    listed: bool = False

    @property
    def free(self) -> bool:
        return not (self.input or self.output)

    def of(self, usage: Usage, characters: tuple[int, int] = (0, 0)) -> float:
        """Where the provider counted no tokens they are guessed from the characters, or a budget would never end."""
        sent = characters[0] / CHARACTERS_A_TOKEN if usage.input is None else usage.input
        received = characters[1] / CHARACTERS_A_TOKEN if usage.output is None else usage.output
        fresh = max(sent - usage.cache_read, 0) + CACHE_WRITE_SURCHARGE * usage.cache_written
        return (fresh * self.input + usage.cache_read * self.cached + received * self.output) / 1e6


def price_of(connection: Connection) -> Price | None:
    if connection.input_price is not None and connection.output_price is not None:
        return Price(connection.input_price, connection.input_price, connection.output_price)
    if connection.protocol.self_hosted:
        return Price(0, 0, 0)
    listed = LIST_PRICES.get(SNAPSHOT_DATE.sub("", connection.model.rpartition("/")[2]))
    return Price(*listed, listed=True) if listed else None
