"""What a connection's calls cost: the operator's price, or else the list that comes with `genai-prices`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from judging.models import Connection
from judging.providers.base import Usage

CHARACTERS_A_TOKEN = 3.5  # errs high on cost for English; other scripts take more tokens
CACHE_WRITE_SURCHARGE, HOUR_SURCHARGE = 0.25, 0.75  # the second is added for a cache that lasts an hour
LEAST_CACHED = 1024  # tokens; some models need more
BATCH_SHARE = 0.5
PRICED_FIELDS = ("service_tier", "speed")  # of a connection's further fields
PROBE_TOKENS = 1000  # below any price tier


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens. `cached` is for those that are read from the provider's cache."""

    input: float
    output: float
    cached: float
    source: str = ""  # whose list it is from; empty for the operator's

    @property
    def free(self) -> bool:
        return not (self.input or self.output)

    def of(self, usage: Usage, characters: tuple[int, int] = (0, 0), *, batch: bool = False) -> float:
        """The cost in dollars. Uncounted tokens are guessed from the characters, or a budget would never end."""
        sent = characters[0] / CHARACTERS_A_TOKEN if usage.input is None else usage.input
        received = characters[1] / CHARACTERS_A_TOKEN if usage.output is None else usage.output
        # The parts come from the server, and cannot be more than the whole.
        read = min(usage.cached, sent)
        written = min(usage.cache_written, sent - read)
        return self._of(sent, received, read, written, min(usage.written_for_an_hour, written), batch)

    def _of(
        self, sent: float, received: float, read: float, written: float, hour: float, batch: bool
    ) -> float:
        billed = sent - read + CACHE_WRITE_SURCHARGE * written + HOUR_SURCHARGE * hour
        cost = (billed * self.input + read * self.cached + received * self.output) / 1e6
        return cost * BATCH_SHARE if batch else cost


@dataclass(frozen=True)
class ListedPrice(Price):
    """A price from the list, which also knows of long prompts, hours of the day and service tiers."""

    model: str = ""
    address: str = ""
    context: Mapping[str, str] = field(default_factory=dict)

    def _of(
        self, sent: float, received: float, read: float, written: float, hour: float, batch: bool
    ) -> float:
        found = _calculated(
            self.model,
            self.address,
            {"processing": "batch"} if batch else self.context,
            input_tokens=round(sent),
            output_tokens=round(received),
            cache_read_tokens=int(read),
            cache_write_tokens=int(written),
            cache_write_1h_tokens=int(hour),
        )
        return float(found.total_price)


def price_of(connection: Connection) -> Price | None:
    listed = _listed(connection)
    if connection.input_price is None or connection.output_price is None:
        return listed or (Price(0, 0, 0) if connection.protocol.self_hosted else None)
    cached = connection.cached_price
    if cached is None:  # with no discount known it counts in full, which errs on the side of the budget
        cached = connection.input_price * (listed.cached / listed.input if listed else 1)
    return Price(connection.input_price, connection.output_price, cached)


def _listed(connection: Connection) -> ListedPrice | None:
    """The price at the connection's address. A model's name alone says nothing: anybody may serve it."""
    address = connection.base_url or connection.protocol.default_url
    if not (address.startswith("https://") and connection.model):
        return None
    context = {
        name: str(connection.extra_body[name]) for name in PRICED_FIELDS if name in connection.extra_body
    }
    asked = connection.model, address, context
    try:
        found = [
            _calculated(*asked, input_tokens=PROBE_TOKENS),
            _calculated(*asked, input_tokens=0, output_tokens=PROBE_TOKENS),
            _calculated(*asked, input_tokens=PROBE_TOKENS, cache_read_tokens=PROBE_TOKENS),
        ]
    except LookupError:
        return None
    sent, received, cached = (float(each.total_price) * 1e6 / PROBE_TOKENS for each in found)
    # An entry with no price for tokens is not known to be free.
    return ListedPrice(sent, received, cached, found[0].provider.name, *asked) if sent else None


def _calculated(model: str, address: str, context: Mapping[str, str], **tokens: int) -> Any:
    import genai_prices  # slow to load. It uses no network unless it is asked to update itself

    usage = genai_prices.Usage(**tokens)
    return genai_prices.calc_price(usage, model, provider_api_url=address, price_context=context)
