"""A manager who follows the first button on Overview, with the defaults of each form."""

from django.core.files.uploadedfile import SimpleUploadedFile

from projects import jobs
from projects.aims.guide import ChosenAim, Guide
from projects.models import Project, User
from tests.cast import Person
from tests.forms import submit, text

OVERVIEW = "/p/study/overview"


def truth(number):
    return "good" if number % 5 < 2 + 2 * (number % 2) else "bad"


def rows(items):
    return [
        {"id": n, "text": f"reply {n}", "version": "AB"[n % 2], "predicted": truth(n), "confidence": 0.9}
        for n in range(items)
    ]


def by_truth(task):
    return {"reply_good": truth(int(task["item"]["id"]))}


class Newcomer:
    def __init__(self, manager, aim):
        User.objects.filter(pk=manager.user.pk).update(is_superuser=True)
        self.client = manager.browser()
        assert submit(self.client, "/new", aim=aim, name="Study").url == OVERVIEW
        self.person = Person(Project.objects.get(slug="study").members.get())

    @property
    def project(self):
        return self.person.actor.project

    def guide(self):
        jobs.drain(self.project)
        return self.client.get(OVERVIEW).context["guide"]

    def next_is(self, name):
        """The first button of the next step, once every link of that step is known to open."""
        step, advice = self.guide().next
        assert step.name == name, advice
        for button in advice.buttons:
            assert button.posts or self.client.get(button.url, follow=True).status_code == 200
        return advice.buttons[0].url

    def take(self, name, query="", **values):
        reply = submit(self.client, self.next_is(name) + query, values)
        assert reply.status_code == 302 or "secret" in reply.context, reply.context["form"].errors
        return reply

    def add_file_and_question(self, items):
        lines = [",".join(rows(1)[0]), *(",".join(map(str, row.values())) for row in rows(items))]
        file = SimpleUploadedFile("replies.csv", "\n".join(lines).encode())
        preview = submit(self.client, self.next_is("file"), file=file).url
        self.client.get(preview)
        jobs.drain(self.project)
        submit(self.client, preview, text_column="1")
        self.take("question", description="Is the reply good?")

    def connect(self, model, **values):
        self.take(
            "model", "?way=new", provider="openai_compatible", model="fake", base_url=model.url, **values
        )

    def cost(self):
        return self.client.get(self.next_is("start")).context["form"].quote()

    def label_while(self, name):
        for _ in range(12):
            if not (guide := self.guide()).next or guide.next[0].name != name:
                return
            assert self.next_is(name) == "/p/study/annotate"
            assert "Next step" not in text(self.client.get(f"{OVERVIEW}/next"))
            self.person.label(by_truth, limit=guide.advice.progress[1] - guide.advice.progress[0])
        raise AssertionError(guide.advice)

    def result(self):
        guide = self.guide()
        assert guide.next is None, guide.advice
        assert "The result is in" in text(self.client.get(f"{OVERVIEW}/next"))
        assert text(self.client.get(OVERVIEW)).count(guide.advice.text) == 1
        for button in guide.advice.buttons:
            assert self.client.get(button.url, follow=True).status_code == 200
        chosen = guide.name
        ChosenAim().save(self.project)
        assert Guide(self.person.actor).name == chosen  # a project with no aim gets the same Overview
        return guide.advice.text
