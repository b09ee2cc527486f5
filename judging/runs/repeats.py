"""Items that are identical to the model are asked about once, and share the answer."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import asdict

from judging import predictions
from judging.asking.criteria import CriteriaVerdict
from judging.asking.prompts import Verdict
from judging.kinds.base import ItemRow
from judging.models import AskedInput, Prediction, ProviderBatch, Version
from projects import raw_sql
from projects.digests import digest


def input_hash(version: Version, row: ItemRow) -> int:
    """63 bits of a digest of all that the model reads of the item. The rest of a request is the version's."""
    read = {key: row.fields[key] for key in version.pins["fields"] if key in row.fields}
    return int(digest([bool(row.fields), read])[:16], 16) >> 1


def remember(together: Sequence[Version], asked: Iterable[tuple[int, int]]) -> None:
    """Record each input's hash with the id of the item whose prediction answers it."""
    if rows := [(together[0].pk, hashed, item) for hashed, item in asked]:
        raw_sql.insert_rows(AskedInput, ("version_id", "input_hash", "item_id"), rows)


def known(version: Version, together: Sequence[Version], hashes: Iterable[int]) -> dict[int, Verdict]:
    """The stored verdicts on these inputs. `together` is `Version.together()`. Failures are asked about again."""
    sources: dict[int, int] = {}
    for some in raw_sql.batched(set(hashes)):
        sources |= raw_sql.fetch(
            f"""SELECT item_id, input_hash FROM judging_askedinput WHERE version_id = %s
            AND input_hash IN ({raw_sql.placeholders(some)})""",
            [together[0].pk, *some],
        )
    stored = {each.scheme.name: predictions.for_items(each, sources) for each in together if sources}
    verdicts = {}
    for item, hashed in sources.items():
        parts = {name: _verdict(of[item]) for name, of in stored.items() if _replied(of.get(item))}
        if len(parts) == len(together):
            own = parts[version.scheme.name]
            verdicts[hashed] = CriteriaVerdict(**asdict(own), criteria=parts) if len(parts) > 1 else own
    return verdicts


def in_batches(together: Sequence[Version]) -> set[int]:
    """The hashes of the inputs that a provider has yet to answer in a batch."""
    waiting = ProviderBatch.objects.filter(version__in=together, outcome=ProviderBatch.Outcome.OPEN)
    return {hashed for each in waiting.values_list("inputs", flat=True) for hashed, _ in each}


def _replied(prediction: Prediction | None) -> bool:
    """A withdrawn item abstains with no reply, which says nothing of its like."""
    return prediction is not None and not prediction.error and bool(prediction.ok or prediction.raw)


def _verdict(prediction: Prediction) -> Verdict:
    both = prediction.in_both_orders
    return Verdict(
        prediction.value,
        prediction.confidence,
        prediction.reasoning,
        raw=prediction.raw,
        probabilities=prediction.distribution,
        orders=(both["as_given"], both["swapped"]) if both else None,
    )


class Repeats:
    """One worker's filter: items go in through `unasked`, and every item's result comes out through `keep`.

    Inputs whose hashes are `batched` are passed over, and stay unanswered.
    """

    def __init__(
        self, version: Version, keep: Callable[[predictions.Result], None], batched: Container[int]
    ) -> None:
        self.version, self.together, self.keep = version, version.together(), keep
        self.batched, self.passed_over = batched, 0
        self._hashes: dict[int, int] = {}  # of the items that are being asked about, by id
        self._waiting: dict[int, list[ItemRow]] = {}  # the items that are like those, by hash
        self._unsaved: dict[int, tuple[int, Verdict]] = {}  # item id and verdict, by hash

    def unasked(self, rows: Sequence[ItemRow]) -> list[ItemRow]:
        """Those that need a call."""
        hashes = [input_hash(self.version, row) for row in rows]
        stored, new = known(self.version, self.together, hashes), []
        for row, hashed in zip(rows, hashes, strict=True):
            if hashed in self._waiting:
                self._waiting[hashed].append(row)
            elif hashed in self._unsaved:
                self.keep((row.id, row.position, self._unsaved[hashed][1]))
            elif hashed in stored:
                self.keep((row.id, row.position, stored[hashed]))
            elif hashed in self.batched:
                self.passed_over += 1
            else:
                self._hashes[row.id], self._waiting[hashed] = hashed, []
                new.append(row)
        return new

    def answered(self, result: predictions.Result) -> None:
        item, _, verdict = result
        hashed = self._hashes.pop(item)
        self.keep(result)
        for row in self._waiting.pop(hashed):
            self.keep((row.id, row.position, verdict))
        if verdict.raw and not verdict.error:
            self._unsaved[hashed] = item, verdict

    def save(self) -> None:
        """Call it in the transaction that stores the results."""
        remember(self.together, ((hashed, item) for hashed, (item, _) in self._unsaved.items()))
        self._unsaved = {}
