"""Requests, answers, exposures, codebook versions, gold questions and disputes."""

from typing import Any, Self

from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from projects.models import Item, Member, Project, Rejection, Scheme


class Purpose(models.TextChoices):
    """Why a person was asked."""

    ASSIGNED = "assigned"
    CALIBRATE = "calibrate"
    CERTIFY = "certify"
    AUDIT = "audit"
    REFERENCE = "reference"  # the random sample that a judge's verdict rests on
    STREAM = "stream"  # the random sample of a stream's items
    VERIFY = "verify"
    CONTROL = "control"  # the random share of the items to verify that is labelled blind
    ROUND = "round"
    PILOT = "pilot"  # a round whose answers count only in its own figures
    GOLD = "gold"
    IMPORTED = "imported"
    REVIEW = "review"  # a reviewer's decision, which has no request


IN_A_ROUND = (Purpose.ROUND, Purpose.PILOT)
IN_A_SAMPLE = (Purpose.CALIBRATE, Purpose.CERTIFY, Purpose.AUDIT, Purpose.REFERENCE)


class Request(models.Model):
    """One person's turn at one item, for some or all schemes. An open request with a member is on their screen."""

    class Status(models.TextChoices):
        OPEN = "open"
        DONE = "done"
        SKIPPED = "skipped"
        CANCELLED = "cancelled"
        REJECTED = "rejected"  # done, by somebody whose work has been rejected

    project = models.ForeignKey(Project, models.CASCADE, related_name="requests")
    item = models.ForeignKey(Item, models.CASCADE, related_name="requests", db_index=False)
    purpose = models.CharField(max_length=10, choices=Purpose)
    schemes = models.JSONField(null=True)  # the ids of those that it asks, or null for all
    priority = models.SmallIntegerField(default=0)  # the lowest is served first
    blind = models.BooleanField(default=False)  # served only to someone who has seen no answer to the item
    inclusion_probability = models.FloatField(null=True)
    # {scheme id: stored value} that was on offer, shown or not. It reaches people only through the gate.
    machine = models.JSONField(null=True)
    status = models.CharField(max_length=10, choices=Status, default=Status.OPEN)
    member = models.ForeignKey(Member, models.RESTRICT, null=True, related_name="requests", db_index=False)
    free_at = models.DateTimeField(default=timezone.now)  # the end of the lease
    reason = models.TextField(blank=True)  # why it was skipped or cancelled
    created_at = models.DateTimeField(default=timezone.now)
    served_at = models.DateTimeField(null=True)
    codebook = models.JSONField(null=True)  # {scheme id: codebook version} when it was last served
    page_id = models.BigIntegerField(null=True)  # the request on whose page it was served, if not its own
    closed_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["project", "status", "priority", "id"], name="request_queue"),
            models.Index(fields=["member", "closed_at"], name="request_history"),
            models.Index(fields=["item", "member"], name="request_of_item"),
        ]

    def asks(self, scheme_id: int) -> bool:
        return self.schemes is None or scheme_id in self.schemes


class PendingItem(models.Model):
    """An item that ordinary assignment can still hand to `places` more people. A full item has no row."""

    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="+")
    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    position = models.PositiveIntegerField()
    rank = models.BigIntegerField()
    places = models.IntegerField()
    # Where the schemes need different numbers of people: each one's id, once for each. Else null.
    schemes = models.JSONField(null=True)
    route = models.CharField(max_length=120, blank=True, db_default="")  # see `annotation.routing`

    class Meta:
        indexes = [models.Index(fields=["project", "route", "rank"], name="pending_order")]


class MemberState(models.Model):
    """A member's position in the queue and what they have seen. Its row lock puts one person's actions in order."""

    member = models.OneToOneField(Member, models.CASCADE, primary_key=True, related_name="queue_state")
    # The request last handed out. It is theirs only while it is open and still names them.
    request_id = models.BigIntegerField(null=True)
    answered = models.PositiveIntegerField(default=0)
    started = models.BooleanField(default=False)  # has asked for work
    # No pending item below this rank is for them, as long as the pending items still have this basis.
    cursor = models.BigIntegerField(default=0)
    cursor_basis = models.CharField(max_length=100, blank=True)
    # A bulk reveal has shown them the answers to every item below this position.
    seen_items = models.PositiveIntegerField(default=0)
    # The id of the item that their page has been sent ahead. Nothing is held: see `annotation.ahead`.
    promised_item = models.BigIntegerField(null=True, db_index=True)
    promised_until = models.DateTimeField(null=True)

    def has_seen_all(self, stop: int) -> bool:
        """Whether a bulk reveal has shown them every item before this position. For one item, see `turns.seen`."""
        return self.seen_items >= stop


class Flag(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="flags")
    item = models.ForeignKey(Item, models.CASCADE, related_name="flags")
    member = models.ForeignKey(Member, models.RESTRICT, related_name="+")
    comment = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    resolved_at = models.DateTimeField(null=True)


class Visibility(models.TextChoices):
    BLIND = "blind"  # the person had seen no machine's or colleague's answer to the item
    SHOWN = "shown"
    UNKNOWN = "unknown"  # imported


PRESENT = Q(meaning=F("scheme__meaning"))
EVIDENCE = PRESENT & Q(evidence=True)


class Answers(models.QuerySet["Answer"]):
    def present(self) -> Self:
        """The answers that were given under their scheme's present meaning."""
        return self.filter(PRESENT)

    def labels(self) -> Self:
        """Each person's latest answer, without gold questions and review decisions."""
        return self.filter(current=True).exclude(purpose__in=[Purpose.GOLD, Purpose.REVIEW])

    def standing(self) -> Self:
        """The answers that make items' labels now: each person's latest, and reviewers' decisions."""
        return self.filter(current=True).exclude(purpose=Purpose.GOLD)

    def evidence(self) -> Self:
        """Each person's last blind answer under the present meaning. Only these may measure a model."""
        return self.filter(EVIDENCE)

    def decisions(self) -> Self:
        return self.filter(current=True, purpose=Purpose.REVIEW)


class AnswerColumns(models.Model):
    """The columns that an answer keeps while it is excluded."""

    purpose = models.CharField(max_length=10, choices=Purpose)
    stored = models.JSONField()
    note = models.TextField(blank=True)
    visibility = models.CharField(max_length=7, choices=Visibility)
    current = models.BooleanField(default=True)
    # Replaced by its author's answer under another meaning. It is current again if its own meaning returns.
    set_aside = models.BooleanField(default=False, db_default=False)
    # Its author's last blind answer under its meaning. It counts only while that is the scheme's: see `is_evidence`.
    evidence = models.BooleanField(default=False)
    codebook_version = models.PositiveIntegerField(default=0)  # 0: from before versions were kept
    meaning = models.CharField(max_length=16, default="")  # that version's
    machine = models.JSONField(null=True)  # the stored suggestion on offer; for a blind answer it was hidden
    randomised = models.BooleanField(default=False)  # only the blind sample's random draw set `visibility`
    blind_rate = models.FloatField(null=True)  # that draw's chance of blind, which a manager may change
    accepted = models.BooleanField(default=False)  # taken with the Accept key
    swapped = models.BooleanField(
        null=True
    )  # a pair's second side was shown first. Null: no pair, or unknown
    seconds = models.FloatField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True


class Answer(AnswerColumns):
    """One person's answer to one scheme. A revision is a new row.

    Only `current`, `set_aside` and `evidence` ever change. `machine` and `blind_rate` are filled in later if the
    model answers after the person, and an unknown `visibility` when a manager declares it.
    """

    item = models.ForeignKey(Item, models.CASCADE, related_name="answers", db_index=False)
    scheme = models.ForeignKey(Scheme, models.RESTRICT, related_name="answers")
    member = models.ForeignKey(Member, models.RESTRICT, related_name="answers")
    request = models.ForeignKey(Request, models.RESTRICT, null=True, related_name="answers")

    objects = Answers.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["item", "scheme"], name="answer_to_item"),
            models.Index(fields=["scheme", "current"], condition=Q(note__gt=""), name="answer_with_note"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["item", "scheme", "member"],
                condition=Q(current=True, request__isnull=False),
                name="one_answer_a_person",
            ),
            models.UniqueConstraint(
                fields=["item", "scheme"], condition=Q(current=True, request=None), name="one_decision_now"
            ),
            models.CheckConstraint(
                condition=Q(evidence=False) | Q(visibility="blind"), name="evidence_is_blind"
            ),
        ]

    @property
    def value(self) -> Any:
        return self.scheme.question.read(self.stored)

    @property
    def present(self) -> bool:
        return self.meaning == self.scheme.meaning

    @property
    def is_evidence(self) -> bool:
        return self.evidence and self.present


class NonAnswer(models.Model):
    """A record that a person was asked a scheme on an item and skipped it, left it empty, or had it hidden."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="non_answers", db_index=False)
    scheme = models.ForeignKey(Scheme, models.CASCADE, related_name="non_answers")
    member = models.ForeignKey(Member, models.RESTRICT, related_name="+")
    request = models.ForeignKey(Request, models.CASCADE, related_name="non_answers")
    meaning = models.CharField(max_length=16)
    skipped = models.BooleanField(default=False)

    class Meta:
        indexes = [models.Index(fields=["item", "scheme"], name="non_answer_to_item")]


class Excluded(models.Model):
    """A row that was moved out of its table, so that nothing counts it. See `annotation.exclusion`.

    It stays while it has a `rejection` or a `holder`, or its item is withdrawn.
    """

    id = models.BigIntegerField(primary_key=True)
    item = models.ForeignKey(Item, models.CASCADE, related_name="+")
    scheme = models.ForeignKey(Scheme, models.CASCADE, related_name="+")
    member = models.ForeignKey(Member, models.RESTRICT, related_name="+")
    request = models.ForeignKey(Request, models.RESTRICT, null=True, related_name="+")
    rejection = models.ForeignKey(Rejection, models.RESTRICT, null=True, related_name="+")
    holder = models.CharField(max_length=60, blank=True, db_default="")

    class Meta:
        abstract = True


class ExcludedAnswer(Excluded, AnswerColumns):
    pass


class ExcludedNonAnswer(Excluded):
    meaning = models.CharField(max_length=16)
    skipped = models.BooleanField()


class Exposure(models.Model):
    """A record that somebody was shown answers to an item, or with no item, to all. With no member, `via` says who."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="exposures")
    member = models.ForeignKey(Member, models.RESTRICT, null=True, related_name="exposures")
    via = models.CharField(max_length=120, blank=True)
    item = models.ForeignKey(Item, models.CASCADE, null=True, related_name="exposures", db_index=False)
    machine = models.BooleanField(default=True)  # False: only colleagues' answers
    channel = models.CharField(max_length=60)  # where, in words: "annotation page", "export"
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["item", "member"], name="exposure_of_item")]


class TotalsRead(models.Model):
    """The last answer that a report's totals included when a person last saw them."""

    member = models.ForeignKey(Member, models.CASCADE, related_name="+", db_index=False)
    scheme = models.ForeignKey(Scheme, models.CASCADE, related_name="+")
    report = models.CharField(max_length=60)  # its kind
    last_answer = models.BigIntegerField()

    class Meta:
        verbose_name_plural = "totals that people have read"
        constraints = [
            models.UniqueConstraint(fields=["member", "scheme", "report"], name="one_last_reading")
        ]


class Seal(models.Model):
    """A lock on an item's answers while its sample is being labelled or tested: no report shows them."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="seals", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="seals", db_index=False)
    holder = models.CharField(max_length=60)

    class Meta:
        indexes = [models.Index(fields=["project", "holder"], name="seal_holder")]
        constraints = [models.UniqueConstraint(fields=["item", "holder"], name="one_seal_a_holder")]


class StoredSuggestion(models.Model):
    """Pre-annotations that came in a file of their own: {scheme name: value}, as the file gave them."""

    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="+")
    values = models.JSONField()


class CodebookVersion(models.Model):
    """The wording that annotators read for one scheme, from one edit to the next. It never changes."""

    scheme = models.ForeignKey(Scheme, models.CASCADE, related_name="codebook", db_index=False)
    number = models.PositiveIntegerField()
    meaning = models.CharField(max_length=16)  # shared by the versions that ask the same thing
    wording = models.JSONField()
    harmless = models.BooleanField(default=False)  # the edit that made it kept the meaning
    member = models.ForeignKey(Member, models.RESTRICT, null=True, related_name="+")
    via = models.CharField(max_length=120, blank=True)  # the key or command, where no person edited
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["scheme", "number"], name="one_wording_a_number")]

    @property
    def who(self) -> str:
        return self.member.name if self.member else self.via


class Gold(models.Model):
    """A gold question: an item that tests annotators. Its right answers are the decisions on its `schemes`."""

    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="gold")
    project = models.ForeignKey(Project, models.CASCADE, related_name="gold", db_index=False)
    shuffle = models.BigIntegerField()  # a sorted file must not give a round of one label
    schemes = models.ManyToManyField(Scheme, related_name="+")  # those that a manager chose to test

    class Meta:
        indexes = [models.Index(fields=["project", "shuffle"], name="gold_order")]


class Grade(models.Model):
    """Whether one person got one gold question right."""

    gold = models.ForeignKey(Gold, models.CASCADE, related_name="grades")
    request = models.OneToOneField(Request, models.CASCADE, related_name="+")
    member = models.ForeignKey(Member, models.CASCADE, related_name="grades")
    right = models.BooleanField()


class Clearance(models.Model):
    """A record that a member passed the qualifying round, or that a manager let them in. It is permanent."""

    member = models.OneToOneField(Member, models.CASCADE, primary_key=True, related_name="clearance")
    waived = models.BooleanField(default=False)


class Dispute(models.Model):
    """An item's scheme that waits for a reviewer. The decision deletes the row, so the table is the review queue."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="disputes", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="disputes", db_index=False)
    scheme = models.ForeignKey(Scheme, models.CASCADE, related_name="disputes", db_index=False)
    sent = models.BooleanField(default=False)  # somebody asked for the review, whether or not people differ
    note = models.TextField(blank=True)
    holder = models.ForeignKey(Member, models.SET_NULL, null=True, related_name="+")  # who last opened it
    free_at = models.DateTimeField(null=True)  # the end of their hold

    class Meta:
        indexes = [
            models.Index(fields=["project", "id"], name="dispute_order"),
            models.Index(fields=["scheme", "id"], name="dispute_order_in_scheme"),
        ]
        constraints = [models.UniqueConstraint(fields=["item", "scheme"], name="one_dispute_a_scheme")]

    @property
    def held_by(self) -> Member | None:
        return self.holder if self.free_at and self.free_at > timezone.now() else None
