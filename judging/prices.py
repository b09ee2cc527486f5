"""What calls cost, at the prices that the operator gave. None is built in, since it would go out of date."""

from dataclasses import dataclass

from judging.models import Connection
from judging.providers.base import Usage

CHARACTERS_A_TOKEN = 3.5  # on the dear side for English; other scripts take more tokens
CACHE_WRITE_SURCHARGE = 0.25


@dataclass(frozen=True)
class Price:
    input: float
    output: float

    @property
    def free(self) -> bool:
        return not (self.input or self.output)

    def of(self, usage: Usage, characters: tuple[int, int] = (0, 0)) -> float:
        """Where the provider counted no tokens they are guessed from the characters, or a budget would never end."""
        sent = characters[0] / CHARACTERS_A_TOKEN if usage.input is None else usage.input
        received = characters[1] / CHARACTERS_A_TOKEN if usage.output is None else usage.output
        # Tokens read from a cache count in full, which errs on the side of the budget.
        billed = sent + CACHE_WRITE_SURCHARGE * usage.cache_written
        return (billed * self.input + received * self.output) / 1e6


def price_of(connection: Connection) -> Price | None:
    if connection.input_price is not None and connection.output_price is not None:
        return Price(connection.input_price, connection.output_price)
    return Price(0, 0) if connection.protocol.self_hosted else None
