"""A live project, its team, and what the test knows to be true of it.

Managers act through the API. Jobs run only because the product queued them, so a missing wake-up shows.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from annotation import ahead, labelling
from annotation.answers import Submission
from annotation.export.walk import walk
from annotation.options import Assignment
from certification import delivered
from certification.bundle.writing import label_rows
from certification.models import Draw
from certification.streams.models import Arrival
from projects import jobs
from projects.access import Actor
from projects.accounts import keys
from tests.cast import Person, join, make_project, with_key
from tests.histories import corpus
from tests.histories.corpus import BY_STEP, LABELS, MEANINGS, SCHEMES

SLUG = "comments"
SAMPLES = ("calibrate", "certify", "audit")


@dataclass(frozen=True)
class Page:
    """A task that somebody was served."""

    person: Person
    request: int
    item: str
    schemes: tuple
    needless: (
        tuple  # the schemes that it asked though no sample held the item and no contract lacked its label
    )


class World:
    def __init__(self, seed, folder):
        self.rng, self.folder = np.random.default_rng(seed), folder
        schemes = [
            {"name": name, "type": "radio", "labels": LABELS, "description": MEANINGS[0]} for name in SCHEMES
        ]
        self.project = make_project(SLUG, 0, schemes, [Assignment(order="engine")])
        self.project.seed = f"{seed:032x}"
        self.project.save(update_fields=["seed"])
        self.client = with_key(keys.create(Actor.host(self.project), "script", member=None)[1])
        self.browser = join(self.project, "manager", "manager").browser()
        self.reviewer = join(self.project, "reviewer", "reviewer")
        self.numbers, self.people = count(1), []
        self.items, self.contracts, self.labellers = {}, {}, {}
        self.meaning = dict.fromkeys(SCHEMES, 0)
        self.meanings = {(scheme, 1): 0 for scheme in SCHEMES}  # by scheme and codebook version
        self.answered, self.served = [], []  # pages: all that were answered, and those of the present step
        self.gone, self.rejected = set(), []  # the ids of withdrawn items, which stay in `items`; and people
        self.stream = None  # its status after the last step
        self.status = {"schemes": {}}  # as the API gave it after the last step

    def call(self, method, address, body=None):
        reply = getattr(self.client, method)(f"/api/v1/projects/{SLUG}/{address}", body, format="json")
        assert reply.status_code < 300, f"{method} {address}: {reply.status_code} {reply.text}"
        return reply.json() if reply.get("Content-Type") == "application/json" else reply

    def run_jobs(self):
        jobs.drain(self.project)

    def finished(self, job):
        """The job as it is once the worker has had its turn."""
        self.run_jobs()
        job = self.call("get", f"jobs/{job['id']}")
        assert job["status"] == "done", job
        return job

    def standings(self):
        """By name, where each contract stood after the last step."""
        return {
            name: each
            for scheme in self.status["schemes"].values()
            for name, each in scheme["contracts"].items()
        }

    @property
    def live(self):
        return [item for name, item in self.items.items() if name not in self.gone]

    def lose(self, ids):
        """Note that these items were withdrawn, which may have given them other ids."""
        self.answered = [page for page in self.answered if page.item not in ids]
        now = list(self.project.items.order_by("position").values_list("external_id", flat=True))
        self.gone |= {new for old, new in zip(self.items, now, strict=False) if old in ids}
        self.items = {new: replace(item, id=new) for item, new in zip(self.items.values(), now, strict=False)}

    def truth(self, item, scheme):
        known = self.items[item].truth
        return (
            known.setdefault((scheme, 0), known["toxic", 0])
            if scheme == BY_STEP
            else known[scheme, self.meaning[scheme]]
        )

    def value(self, item, scheme):
        """The truth, in the shape of an answer."""
        truth = self.truth(item, scheme)
        return [{"step": 1, "value": truth}] if scheme == BY_STEP else truth

    def change_truth(self, item, scheme):
        """The truth is what people say, so it follows somebody who changes their mind."""
        self.items[item].truth[scheme, self.meaning[scheme]] = corpus.OTHER[self.truth(item, scheme)]

    def note_codebook(self):
        for name, version in self.project.schemes.values_list("name", "codebook_version"):
            self.meanings.setdefault((name, version), self.meaning[name])

    def some(self, things, most):
        return [things[place] for place in self.rng.permutation(len(things))[:most]]

    def rows(self):
        """The rows of labels that an export would give now, with no pass of the engine first."""
        held = {scheme: delivered.certificates_of(scheme) for scheme in self.project.schemes.all()}
        return list(label_rows(self.project, held, list(walk(self.project, withdrawn=True))))

    def drawn(self, **where):
        """By scheme, the ids of the items in these draws."""
        ids, found = list(self.items), defaultdict(set)
        for draw in Draw.objects.filter(**where).select_related("study__scheme").defer(None):
            found[draw.study.scheme.name].update(
                ids[draw.start + place] for place in draw.arrays["positions"]
            )
        return found

    def waiting(self, purposes=None):
        found = self.project.requests.filter(status="open")
        return found.filter(purpose__in=purposes) if purposes else found

    def work(self, most, skips):
        """People take up to `most` pages between them, and then the worker runs. Returns how many they took."""
        needed, before = self._needed(), len(self.served)
        self.people.append(self.people.pop(0))
        for person in self.people:
            actor, left = person.actor, most - (len(self.served) - before)
            on_a_page = person is self.people[0]  # the others work as programs do, with no item ahead
            task = left and labelling.next_task(actor, promises=on_a_page)
            while task and left:
                if on_a_page:
                    ahead.add_to(actor, task)
                item, schemes, left = task["item"]["id"], tuple(task["schemes"]), left - 1
                page = Page(
                    person,
                    task["request"],
                    item,
                    schemes,
                    tuple(s for s in schemes if s in SCHEMES and item not in needed[s]),
                )
                self.served.append(page)
                if skips(self.items[item]):
                    task = labelling.skip(actor, page.request, "unclear", promises=on_a_page)
                else:
                    task = self.answer(actor, page, promises=on_a_page)["next"]
                    self.answered.append(page)
        self.run_jobs()
        return len(self.served) - before

    def answer(self, actor, page, promises=False, **more):
        values = {scheme: self.value(page.item, scheme) for scheme in page.schemes}
        return labelling.submit(actor, Submission(page.request, values, **more), promises=promises)

    def _needed(self):
        """By scheme, the items that are in an open sample, or that a contract has yet to give a label."""
        needed = self.drawn(ended_at=None)
        kept = {each["schema"] for each in self.contracts.values() if each["kind"] == "selective_risk"}
        for row in self.rows() if kept and self.waiting().exclude(purpose__in=SAMPLES).exists() else ():
            if row["label"] is None and row["schema"] in kept:
                needed[row["schema"]].add(row["id"])
        for scheme, item in Arrival.objects.filter(sampled=True).values_list(
            "stream__scheme__name", "item__external_id"
        ):
            needed[scheme].add(item)
        # A page is never taken off somebody's screen.
        for item in self.waiting().exclude(member=None).values_list("item__external_id", flat=True):
            for scheme in SCHEMES:
                needed[scheme].add(item)
        return needed
