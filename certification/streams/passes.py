"""One pass over a project's streams: read new answers, judge and draw new items, release, and raise alarms."""

import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, timedelta

import numpy as np
from django.db.models import Exists, OuterRef
from django.utils import timezone

from annotation import ledger
from annotation.models import Purpose, Request
from certification.cohorts import people
from certification.streams import alarms, losses, totals
from certification.streams.models import Arrival, Stream, merges_of
from judging import labellers, predictions, runs
from judging.models import ModelRun, Version
from labelstats.streams import drawing
from labelstats.streams.acceptance import ITEMS_REMEMBERED, LABELS_REMEMBERED, Record, Standing
from labelstats.streams.bound import Mark, Miss, Promise
from labelstats.streams.pacing import DAYS_REMEMBERED, Pace, expected_items
from projects import jobs, raw_sql
from projects.digests import toss
from projects.errors import Conflict, Refusal
from projects.models import Job

STRETCH = 500  # items or answers a transaction
TURN_SECONDS = 20  # then other jobs get the worker
TRY_AGAIN_AFTER = timedelta(minutes=1)
STATE = (
    *("day", "pace", "traffic", "end", "released", "wrong_at_most", "sampled", "labelled"),
    *("trouble", "merges"),
)
ANSWERED_ELSEWHERE = "Somebody has labelled it blind for another purpose."
COLUMNS = [field.attname for field in Arrival._meta.concrete_fields if not field.primary_key]


def run_pass(run: jobs.Run) -> bool:
    """Returns whether there is more to do."""
    project, deadline, more = run.project, time.monotonic() + TURN_SECONDS, False
    project.refresh_from_db()
    for stream in project.streams.select_related("scheme", "labeller"):
        if project.archived or stream.stale:
            continue
        if stream.miscounted:
            _count_errors_again(run, stream)
        while _count_a_column(run, stream):
            raw_sql.let_others_write()
            if time.monotonic() > deadline:
                return True
        _read_all_answers(run, stream)
        while stream.drawn < stream.arrived and not more and _draw_next(run, stream):
            raw_sql.let_others_write()
            _read_all_answers(run, stream)  # a sampled item may have had its answer before its draw
            more = time.monotonic() > deadline
    return more


def _count_errors_again(run: jobs.Run, stream: Stream) -> None:
    """Follow a merge of labels, or its undoing. That can show new errors, and then the release starts over."""
    names, checked = totals.names_of(stream), stream.arrivals.filter(sampled=True, accepted=True)
    with run.step():
        for verdict, answer in set(checked.values_list("verdict", "answer")):
            wrong = not _is_right(verdict, answer, names)
            checked.filter(verdict=verdict, answer=answer, against=not wrong).update(against=wrong)
        _take_back_if_uncovered(stream)
        stream.merges = merges_of(stream.scheme)
        _release_and_save(stream)


def _take_back_if_uncovered(stream: Stream) -> None:
    promise, released = promise_of(stream), Mark(*stream.released)
    if promise.wrong_at_most(_misses(stream), released) > promise.allowed(released.kept):
        stream.released = list(Mark(stream.start))


def _count_a_column(run: jobs.Run, stream: Stream) -> bool:
    """Count some earlier items for a column that was added. Returns False once every column has caught up.

    Nothing else is counted until then.
    """
    wanted = {name: at for name, at in stream.counted.items() if name in stream.columns}
    behind = next((name for name in stream.columns if wanted.get(name, 0) is not None), None)
    if behind is None and wanted == stream.counted:
        return False
    with run.step():
        if wanted != stream.counted or behind not in wanted:
            stream.totals.exclude(column__in=["", *wanted]).delete()
        if behind:
            start = wanted.get(behind, stream.start)
            arrivals = list(
                stream.arrivals.filter(position__range=(start, start + STRETCH - 1)).order_by("position")
            )
            counting = totals.Counting(stream, arrivals, only=behind)
            for arrival in arrivals:
                counting.add_item(arrival)
            counting.save()
            wanted[behind] = start + STRETCH if start + STRETCH < stream.drawn else None
        stream.counted = wanted
        stream.save(update_fields=["counted"])
    return True


def promise_of(stream: Stream) -> Promise:
    return Promise(stream.error, stream.confidence, stream.planned_chance)


def _misses(stream: Stream) -> list[Miss]:
    asked = Request.objects.filter(item=OuterRef("item"), purpose=Purpose.STREAM, status=Request.Status.OPEN)
    rows = stream.arrivals.filter(against=True).annotate(waiting=Exists(asked)).order_by("position")
    return [
        Miss(Mark(position, kept, lowest), chance, waiting)
        for position, kept, lowest, chance, waiting in rows.values_list(
            "position", "kept", "lowest", "chance", "waiting"
        )
    ]


def _release_and_save(stream: Stream) -> None:
    promise, misses = promise_of(stream), _misses(stream)
    released = promise.release(misses, Mark(*stream.end), Mark(*stream.released))
    stream.released, stream.wrong_at_most = list(released), promise.wrong_at_most(misses, released)
    stream.save(update_fields=STATE)


def _read_all_answers(run: jobs.Run, stream: Stream) -> None:
    while _read_answers(run, stream):
        raw_sql.let_others_write()


def _blind_answers(stream: Stream, arrivals: Sequence[Arrival]) -> dict[int, int]:
    """By item id, the blind answer of whoever was asked first, be it for the stream, a contract or a judge."""
    given = people.outcomes(stream.scheme, [each.item_id for each in arrivals])
    return {item: first for item, ((_, _, first), *_) in given.items() if first is not None}


def _read_answers(run: jobs.Run, stream: Stream) -> bool:
    """Take in some new answers. Returns whether there were any."""
    unread = stream.arrivals.filter(unread=True).order_by("position")
    if not unread.exists():
        return False
    with run.step():
        # Locked before their answers are read, so that an answer which comes meanwhile marks its item again.
        arrivals = list(unread.select_for_update()[:STRETCH])
        answers = _blind_answers(stream, arrivals)
        ledger.cancel(Request.objects.filter(item__in=answers, purpose=Purpose.STREAM), ANSWERED_ELSEWHERE)
        counting, names = totals.Counting(stream, arrivals), totals.names_of(stream)
        lost, contested = losses.lost_and_contested(stream, arrivals)
        gone = stream.project.withdrawn_among(each.item_id for each in arrivals)
        for arrival in arrivals:
            answer, arrival.unread = (
                None if arrival.item_id in contested else answers.get(arrival.item_id),
                False,
            )
            # Only a rejection takes back an answer that a release rests on, or that a withdrawn item had.
            rested_on = (
                arrival.accepted and arrival.answer is not None and arrival.position < stream.released[0]
            )
            fixed = (rested_on or arrival.item_id in gone) and arrival.item_id not in lost
            if arrival.sampled and answer != arrival.answer and not fixed:
                stream.labelled += (answer is not None) - (arrival.answer is not None)
                counting.add_answer(arrival, -1)
                arrival.answer = answer
                arrival.against = arrival.accepted and not _is_right(arrival.verdict, answer, names)
                counting.add_answer(arrival)
            arrival.save(update_fields=["answer", "against", "unread"])
        counting.save()
        if lost:
            _take_back_if_uncovered(stream)
        _release_and_save(stream)
        alarms.raise_due(stream)
    return True


def _is_right(verdict: int | None, answer: int | None, names: totals.Names) -> bool:
    return answer is not None and verdict is not None and names[answer] == names[verdict]


def _draw_next(run: jobs.Run, stream: Stream) -> bool:
    """Judge and draw the next stretch of one day's items. Returns False if the judge is not answering."""
    batch = run.project.batches.filter(start__lte=stream.drawn, stop__gt=stream.drawn).get()
    day = max(batch.created_at.astimezone(timezone.get_default_timezone()).date(), stream.day or date.min)
    last = min(batch.stop, stream.arrived)
    # A pass that waited for its run asks for the same items again, so that none is paid for twice.
    if not stream.drawn < run.state.get("stop", 0) <= last:
        run.state["stop"] = min(last, stream.drawn + STRETCH)
    positions = range(stream.drawn, run.state["stop"])
    try:
        version = labellers.current_version(stream.labeller, stream.scheme)
        _judge(version, positions)
    except Refusal as refusal:
        stream.trouble = str(refusal)
        stream.save(update_fields=["trouble"])
        return False
    arrivals = _judged(stream, version, positions, day)
    pace = _pace_on(stream, day, last - stream.drawn)
    standing = Standing(_misses(stream), Mark(*stream.end), Mark(*stream.released), stream.sampled)
    drawn, end = drawing.draw(
        promise_of(stream),
        standing,
        _record(stream, version),
        pace,
        np.array([np.nan if each.verdict is None else _rank(each.confidence) for each in arrivals]),
        lambda position, chance: toss(f"{run.project.seed}:stream:{position}", chance),
    )
    _store(run, stream, arrivals, drawn, pace, end)
    return True


def _judge(version: Version, positions: range) -> None:
    """Have the version answer these items, or raise why it cannot. An outage must not count as their failure."""
    started = runs.start(version, positions=positions, automatic=True, routine=True, patient=True)
    if started and started.job.ended_at and started.job.ended_at < timezone.now() - TRY_AGAIN_AFTER:
        started = runs.start(version, positions=positions, routine=True, patient=True)
    _finish(started)
    # A verdict cannot be added after the draw, so calls that failed just before an outage ended get a second try.
    _finish(runs.start(version, positions=positions, routine=True, patient=True))


def _finish(started: ModelRun | None) -> None:
    if started and (ended := jobs.run_now(started.job)).status != Job.Status.DONE:
        raise Conflict(ended.message or f"Its run is {ended.status}.")


def _judged(stream: Stream, version: Version, positions: range, day: date) -> list[Arrival]:
    items = stream.project.items.filter(position__gte=positions.start, position__lt=positions.stop)
    ids = list(items.order_by("position").values_list("pk", flat=True))
    answered = version.predictions.filter(item__in=ids, status=predictions.OK)
    verdicts = {item: rest for item, *rest in answered.values_list("item", "stored", "confidence")}
    same = {"stream_id": stream.pk, "version_id": version.pk, "day": day, "unread": False}
    return [
        Arrival(item_id=item, position=position, verdict=verdict, confidence=confidence, **same)
        for item, position in zip(ids, positions, strict=True)
        for verdict, confidence in [verdicts.get(item, (None, None))]
    ]


def _rank(confidence: float | None) -> float:
    return -np.inf if confidence is None else confidence


def _record(stream: Stream, version: Version) -> Record:
    """What is known of this version. Python picks its rows, so that the database reads only recent ones."""
    names, recent = totals.names_of(stream), stream.arrivals.order_by("-position")
    traffic = recent.values_list("version", "verdict", "confidence")[:ITEMS_REMEMBERED]
    sampled = recent.filter(sampled=True).values_list("version", "verdict", "confidence", "answer")
    ranks = [_rank(sure) for own, verdict, sure in traffic if own == version.pk and verdict is not None]
    labelled = [
        (_rank(sure), names[verdict] != names[answer])
        for own, verdict, sure, answer in sampled[:LABELS_REMEMBERED]
        if own == version.pk and verdict is not None and answer is not None
    ]
    return Record(np.array(ranks[::-1]), *np.array(labelled[::-1]).reshape(-1, 2).T)


def _pace_on(stream: Stream, day: date, arriving: int) -> Pace:
    """The day's pace, with the stream moved on to that day."""
    pace = Pace(stream.daily_budget, **stream.pace)
    if stream.day and day > stream.day:
        stream.traffic = [*stream.traffic, pace.seen][-DAYS_REMEMBERED:]
        # The first day may have begun late, so the planned traffic counts until there have been a few.
        known = [pace.expected, *stream.traffic] if len(stream.traffic) == 1 else stream.traffic
        pace = pace.after((day - stream.day).days, expected_items(known))
    stream.day, pace.expected = day, max(pace.expected, pace.seen + arriving)
    return pace


def _store(
    run: jobs.Run,
    stream: Stream,
    arrivals: Sequence[Arrival],
    drawn: Sequence[drawing.Drawn],
    pace: Pace,
    end: Mark,
) -> None:
    counting, asked = totals.Counting(stream, arrivals), defaultdict(list)
    for arrival, item in zip(arrivals, drawn, strict=True):
        arrival.accepted, arrival.chance, arrival.sampled = item.accepted, item.chance, item.sampled
        arrival.even_share, arrival.against = item.even_share, item.accepted and item.sampled
        _, arrival.kept, arrival.lowest = item.before
        counting.add_item(arrival)
        if item.sampled:
            asked[item.days_to_wait].append(arrival)
    stream.pace = {"expected": pace.expected, "seen": pace.seen, "spent": pace.spent}
    stream.end, stream.trouble = list(end), ""
    stream.sampled += sum(map(len, asked.values()))
    rows = [[_cell(getattr(arrival, column)) for column in COLUMNS] for arrival in arrivals]
    with run.step():
        raw_sql.insert_rows(Arrival, COLUMNS, rows)
        counting.save()
        for days, some in asked.items():
            _ask(stream, some, days)
        if sampled := [each for each in arrivals if each.sampled]:
            answered = _blind_answers(stream, sampled)
            positions = [each.position for each in sampled if each.item_id in answered]
            stream.arrivals.filter(position__in=positions).update(unread=True)
        _release_and_save(stream)


def _cell(value: object) -> object:
    return value.isoformat() if isinstance(value, date) else value


def _ask(stream: Stream, arrivals: Sequence[Arrival], days_to_wait: int) -> None:
    ids = [arrival.item_id for arrival in arrivals]
    midnight = datetime.combine(arrivals[0].day, datetime.min.time(), timezone.get_default_timezone())
    ledger.ask(
        stream.project,
        Purpose.STREAM,
        ids,
        schemes=dict.fromkeys(ids, (stream.scheme_id,)),
        probabilities=[arrival.chance for arrival in arrivals],
        not_before=midnight + timedelta(days=days_to_wait) if days_to_wait else None,
    )
