"""The pages that put accidents right. Each says what will change before it does anything."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone

from annotation.accidents import erasure, rejections, versions, withdrawals
from projects.access import Actor
from projects.errors import Refusal
from projects.models import Item, Project
from projects.pages import paginate, project_page
from projects.redaction import redacted
from projects.words import count, listed

PAGE = 25


class SinceForm(forms.Form):
    since = forms.DateTimeField(
        label="Only their work from", required=False, widget=forms.DateTimeInput({"type": "datetime-local"})
    )

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        zone = timezone.get_current_timezone_name()
        self.fields[
            "since"
        ].help_text = f"In the time zone {zone}. Leave it empty to reject all of their work."


class ReasonForm(forms.Form):
    reason = forms.CharField(
        required=False,
        max_length=rejections.MAX_REASON,
        help_text="Optional. Only managers see it, and the certificate leaves it out.",
    )


def _confirm(
    request: HttpRequest, preview: Callable[[], list[str]], act: Callable[[], HttpResponse], **page: Any
) -> HttpResponse:
    """Show what `preview` says, and `act` once that is confirmed.

    A `choice` is a form whose values are in the address, so that they are the same for both. A `form` is sent last.
    Many `ids` would not fit in an address, so those are posted, at first with `preview`.
    """
    choice, form, status = page.get("choice"), page.get("form"), 200
    posted = request.method == "POST" and "preview" not in request.POST
    try:
        if choice is None or choice.is_valid():
            page["changes"] = preview()
            if posted and (form is None or form.is_valid()):
                return act()
    except Refusal as refusal:
        page["refusal"], status = str(refusal), refusal.status
    return render(
        request, "annotation/accidents/confirm.html", page, status=max(status, 400) if posted else 200
    )


def _members_page(actor: Actor, member_id: int) -> str:
    """The list that the member is managed from."""
    if actor.project.participants.filter(pk=member_id).exclude(id_digest="").exists():
        return reverse("workers", args=[actor.project.slug])
    return reverse("admin:projects_member_changelist", query={"project__id__exact": actor.project.pk})


@project_page()
def reject(request: HttpRequest, actor: Actor, member_id: int) -> HttpResponse:
    member, back = get_object_or_404(actor.project.members, pk=member_id), _members_page(actor, member_id)
    if member.rejected:  # a page that was left open must not undo what it was meant to do
        return redirect("undo-rejection", actor.project.slug, member.pk)
    choice, form = SinceForm(request.GET), ReasonForm(request.POST if request.method == "POST" else None)

    since = choice.cleaned_data["since"] if choice.is_valid() else None

    def act() -> HttpResponse:
        rejections.reject(actor, member, since=since, **form.cleaned_data)
        messages.success(request, f"The work of {member.name} is rejected.")
        return redirect(back)

    return _confirm(
        request,
        lambda: rejections.preview(actor, member, since),
        act,
        title=f"Reject the work of {member.name}",
        lead="Do this for careless or dishonest work. You can undo it.",
        choice=choice,
        form=form,
        # The button names the time that was previewed, which may not be the one typed since.
        button=f"Reject their work from {since:%Y-%m-%d %H:%M}" if since else "Reject all their work",
        back=back,
    )


@project_page()
def undo_rejection(request: HttpRequest, actor: Actor, member_id: int) -> HttpResponse:
    member, back = get_object_or_404(actor.project.members, pk=member_id), _members_page(actor, member_id)
    rejection = member.rejections.standing().first()

    def act() -> HttpResponse:
        rejections.undo(actor, member)
        messages.success(request, f"The work of {member.name} counts again.")
        return redirect(back)

    return _confirm(
        request,
        lambda: rejections.preview_undo(member),
        act,
        title=f"Restore the work of {member.name}",
        lead=rejection
        and f"It was rejected on {timezone.localdate(rejection.created_at)}. {rejection.reason}",
        button="Undo the rejection",
        harmless=True,
        back=back,
    )


@project_page()
def erase_identity(request: HttpRequest, actor: Actor, member_id: int) -> HttpResponse:
    member = get_object_or_404(actor.project.members, pk=member_id)
    return _confirm(
        request,
        lambda: erasure.preview_identity(actor, member),
        lambda: redirect(erasure.erase_identity(actor, member)),
        title=f"Erase the identity of {member.name}",
        lead="Do this when a person asks to be forgotten. Their labels stay.",
        button="Erase for good",
        back=_members_page(actor, member_id),
    )


def _removed_page(actor: Actor) -> str:
    return reverse("removed", args=[actor.project.slug])


@project_page()
def removed(request: HttpRequest, actor: Actor) -> HttpResponse:
    project = actor.project
    latest = project.withdrawn().select_related("withdrawal").defer("fields").order_by("-position")
    context = {
        "batches": paginate(request, withdrawals.imports(project).order_by("-start"), PAGE),
        "latest": list(latest[:PAGE]),
    }
    return render(request, "annotation/accidents/removed.html", context)


def _confirm_on_ids(
    request: HttpRequest,
    actor: Actor,
    preview: Callable[[Actor, list[str]], list[str]],
    act: Callable[[Actor, list[str]], HttpResponse],
    verb: str,
    **page: Any,
) -> HttpResponse:
    """`_confirm`, for something that is done to the items whose ids were typed."""
    typed = request.POST.get("ids") or request.GET.get("ids", "")
    ids = list(dict.fromkeys(filter(None, map(str.strip, typed.splitlines()))))
    return _confirm(
        request,
        lambda: preview(actor, ids),
        lambda: act(actor, ids),
        title=f"{verb} {count(len(ids), 'item')}",
        lead=listed(ids, 10),
        ids="\n".join(ids),
        back=_removed_page(actor),
        **{"button": verb} | page,
    )


@project_page()
def withdraw(request: HttpRequest, actor: Actor) -> HttpResponse:
    def act(actor: Actor, ids: list[str]) -> HttpResponse:
        messages.success(request, f"Withdrew {count(withdrawals.withdraw(actor, ids).size, 'item')}.")
        return redirect(_removed_page(actor))

    return _confirm_on_ids(request, actor, withdrawals.preview, act, "Withdraw")


@project_page()
def bring_back(request: HttpRequest, actor: Actor) -> HttpResponse:
    def act(actor: Actor, ids: list[str]) -> HttpResponse:
        messages.success(request, f"Brought back {count(len(versions.bring_back(actor, ids)), 'item')}.")
        return redirect(_removed_page(actor))

    return _confirm_on_ids(request, actor, versions.preview_return, act, "Bring back", harmless=True)


class ErasureForm(forms.Form):
    with_ids = forms.BooleanField(
        label="Erase the ids too", required=False, help_text="Choose this if an id is personal data."
    )


@project_page()
def erase(request: HttpRequest, actor: Actor) -> HttpResponse:
    choice = ErasureForm(request.POST)
    with_ids = choice.is_valid() and choice.cleaned_data["with_ids"]
    return _confirm_on_ids(
        request,
        actor,
        lambda *named: erasure.preview(*named, with_ids=with_ids),
        lambda *named: redirect(erasure.erase(*named, with_ids=with_ids)),
        "Erase",
        choice=choice,
        with_ids=with_ids,
        button="Erase for good, with the ids" if with_ids else "Erase for good",
    )


@project_page()
def undo_import(request: HttpRequest, actor: Actor, batch_id: int) -> HttpResponse:
    batch = get_object_or_404(actor.project.batches, pk=batch_id)
    return _confirm(
        request,
        lambda: withdrawals.preview_undo(actor, batch),
        lambda: redirect(withdrawals.undo_import(actor, batch)),
        title=f"Undo the import of {batch.name}",
        button="Undo the import",
        back=_removed_page(actor),
    )


class CorrectionForm(forms.Form):
    """The item's fields that people read. A list or a trace is edited as JSON."""

    def __init__(self, data: Any, project: Project, item: Item) -> None:
        super().__init__(data)
        self.keys = {f"field-{number}": key for number, key in enumerate(versions.correctable(project))}
        for name, key in self.keys.items():
            value = item.fields.get(key, "")
            same = {
                "label": key,
                "initial": value,
                "required": False,
                "widget": forms.Textarea({"dir": "auto"}),
            }
            self.fields[name] = (
                forms.CharField(strip=False, **same) if isinstance(value, str) else forms.JSONField(**same)
            )

    def corrected(self) -> dict[str, Any]:
        """The fields that were changed. A browser sends every line end as two characters."""
        sent = {name: redacted(value, _one_line_end) for name, value in self.cleaned_data.items()}
        before = {name: redacted(self[name].initial, _one_line_end) for name in sent}
        return {self.keys[name]: value for name, value in sent.items() if value != before[name]}


def _one_line_end(text: str) -> str:
    return text.replace("\r\n", "\n")


@project_page()
def correct(request: HttpRequest, actor: Actor, position: int) -> HttpResponse:
    project = actor.project
    item = get_object_or_404(project.items, position=position, position__lt=project.item_count)
    form = CorrectionForm(request.POST if request.method == "POST" else None, project, item)

    def act() -> HttpResponse:
        new = versions.correct(actor, item, form.corrected())
        messages.success(request, "This is the corrected version.")
        return redirect("item", project.slug, new.position)

    return _confirm(
        request,
        lambda: versions.preview_correction(actor, item),
        act,
        title=f"Correct item {item.external_id}",
        form=form,
        button="Save as a new version",
        harmless=True,
        back=reverse("item", args=[project.slug, position]),
    )
