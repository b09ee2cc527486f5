"""The admin pages for a project's members, invitations, keys and log."""

from typing import Any, cast

from django import forms
from django.contrib import admin
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html

from projects.access import Actor, projects_of
from projects.accounts import actions, invitations, keys, members
from projects.admin_base import ManagedAdmin
from projects.digests import digest
from projects.models import ApiKey, Event, Invitation, Member, Role, User
from projects.option_fields import RowsField
from projects.team.views import KeyForm

ROLES = (
    "Annotators label. Reviewers also settle disagreements. Managers also change the project and export it."
)


class HandOverField(forms.BooleanField):
    """Its box sends a digest of what it lists, so that a key or link made since is not taken over unseen."""

    def __init__(self, made: list[str], when: str, sent: str | None) -> None:
        words = "Unless you do, these stop working {}: {}. They may have kept a copy of each key and link."
        super().__init__(
            label="Take over what they made",
            required=False,
            widget=forms.CheckboxInput({"value": digest(made)}),
            help_text=format_html(words, when, ", ".join(made)),
        )
        self.outdated = sent != digest(made)

    def validate(self, value: bool) -> None:
        if value and self.outdated:
            raise forms.ValidationError("Nothing was done, because this list has changed. Read it again.")


class MemberForm(forms.ModelForm):
    hand_over = forms.BooleanField(required=False, widget=forms.HiddenInput)
    details = RowsField(
        {
            "name": forms.CharField(label="Attribute", max_length=100),
            "value": forms.CharField(label="Value", max_length=200),
        },
        label="Attributes",
        help_text="Such as a first language. Contracts can compare groups of people by them.",
    )

    class Meta:
        help_texts = {"role": ROLES}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["details"] = [
            {"name": name, "value": str(value)} for name, value in self.instance.attributes.items()
        ]
        if made := members.grants_of(self.instance):
            self.fields["hand_over"] = HandOverField(
                made, "if their role is lowered", self.data.get("hand_over")
            )


@admin.register(Member)
class MemberAdmin(ManagedAdmin):
    """Who is in the project, and in which role. Open a person to change or remove them."""

    form = MemberForm
    fields = ["role", "hand_over", "details"]
    list_display = ["name", "role", "standing", "joined", "project", "work"]
    list_filter = ["project", "role"]
    search_fields = ["name"]
    ordering = ["-active", "name"]
    logs_changes = False
    menu_order = 50
    allowed = ("change", "delete")  # people come by invitation
    change_list_template = "admin/managed/members.html"
    delete_words = (
        "Remove",
        "They lose their access and their keys, and only a new invitation lets them back in. A link by which they "
        "became a reviewer or manager stops working. Their answers stay, under a pseudonym. If they ever join "
        "again, they work under that pseudonym, since what they have seen still counts.",
    )

    def standing(self, member: Member) -> str:
        if member.active:
            return "In the project"
        return "Work rejected" if member.rejected else "No account: imported or removed"

    @admin.display(description="Work and identity")
    def work(self, member: Member) -> str:
        rejected = not member.active and member.rejected
        name, words = ("undo-rejection", "Restore work") if rejected else ("reject", "Reject work")
        work, identity = (
            reverse(each, args=[member.project.slug, member.pk]) for each in (name, "erase-identity")
        )
        return format_html('<a href="{}">{}</a> · <a href="{}">Erase identity</a>', work, words, identity)

    @admin.display(ordering="created_at")
    def joined(self, member: Member) -> Any:
        return member.created_at

    def save_model(self, request: HttpRequest, obj: Member, form: Any, change: bool) -> None:
        rows = form.cleaned_data["details"]
        attributes = None if rows == form.initial["details"] else {row["name"]: row["value"] for row in rows}
        actions.change_member(
            self.actor(request, obj),
            obj,
            role=obj.role,
            attributes=attributes,
            hand_over=form.cleaned_data["hand_over"],
        )

    def delete_form(self, data: Any, row: Member) -> forms.Form:
        form = forms.Form(data)
        if made := members.grants_of(row):
            form.fields["hand_over"] = HandOverField(made, "now", form.data.get("hand_over"))
        return form

    def delete_model(self, request: HttpRequest, obj: Member) -> None:
        members.remove(self.actor(request, obj), obj, hand_over="hand_over" in request.POST)

    def response_post_save_change(self, request: HttpRequest, obj: Member) -> Any:
        """Back to the list, or home for a manager who has just stepped down."""
        still = projects_of(cast(User, request.user), Role.MANAGER).filter(pk=obj.project_id).exists()
        return super().response_post_save_change(request, obj) if still else redirect("home")


class SecretAdmin(ManagedAdmin):
    """The base for rows whose secret is shown once, when they are made. They are never changed, only revoked."""

    list_display_links = None
    list_filter = ["project"]
    ordering = ["-id"]
    logs_changes = False
    allowed = ("add", "delete")

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        if not (project := self.enter(request)):
            return self.pick_project(request)
        actor = self.actor(request, project)
        form = self.new_form(request.POST or None, actor)
        if not form.is_valid():
            return self.form_page(request, f"New {self.opts.verbose_name}", form, button="Create")
        with transaction.atomic():
            secret = self.make(request, actor, form.cleaned_data)
        return self.secret_page(
            request, f"New {self.opts.verbose_name}", back=self.list_url(project), **secret
        )

    def made_by(self, row: ApiKey | Invitation) -> str:
        return row.maker.name if row.maker else "The site’s host"

    def new_form(self, data: Any, actor: Actor) -> forms.Form:
        raise NotImplementedError

    def make(self, request: HttpRequest, actor: Actor, chosen: dict[str, Any]) -> dict[str, str]:
        """Create the row, and return its `secret` and a sentence `about` it."""
        raise NotImplementedError


class InvitationForm(forms.Form):
    role = forms.ChoiceField(choices=Role, help_text=ROLES)
    uses = forms.IntegerField(label="Number of people", initial=1, min_value=1, max_value=actions.MAX_USES)


@admin.register(Invitation)
class InvitationAdmin(SecretAdmin):
    """Links by which people join. Each works for 14 days, unless you revoke it."""

    list_display = ["role", "uses_left", "expires_at", "made_by", "project", "revoke"]
    list_select_related = ["maker", "project"]
    fields = ["role", "uses_left", "expires_at"]
    menu_order = 52
    delete_words = ("Revoke", "The link stops working. People who have already joined stay.")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Invitation]:
        return super().get_queryset(request).exclude(project=None) & Invitation.objects.live()

    def revoke(self, invitation: Invitation) -> str:
        return self.delete_link(invitation)

    def describe(self, row: Invitation) -> str:
        return f"the {row.role} link"

    def new_form(self, data: Any, actor: Actor) -> forms.Form:
        return InvitationForm(data)

    def make(self, request: HttpRequest, actor: Actor, chosen: dict[str, Any]) -> dict[str, str]:
        link = request.build_absolute_uri(invitations.to_project(actor, **chosen))
        return {
            "secret": link,
            "about": "Send this link to those you invite. They choose a name and a password there.",
        }

    def delete_model(self, request: HttpRequest, obj: Invitation) -> None:
        actions.revoke_invitation(self.actor(request, obj), obj)


@admin.register(ApiKey)
class KeyAdmin(SecretAdmin):
    """Keys that let scripts use this project’s API."""

    list_display = ["name", "owner", "role", "access", "made_by", "created_at", "project", "revoke"]
    list_select_related = ["member", "maker", "project"]
    fields = ["name", "role", "access"]
    menu_order = 80
    delete_words = ("Revoke", "Scripts that use this key stop working at once.")

    def owner(self, key: ApiKey) -> str:
        return key.member.name if key.member else "The project"

    def access(self, key: ApiKey) -> str:
        if key.traces_only:
            return "Only sends traces"
        return "Reads" if key.read_only else "Reads and writes"

    def revoke(self, key: ApiKey) -> str:
        return "Revoked" if key.revoked_at else self.delete_link(key)

    def new_form(self, data: Any, actor: Actor) -> forms.Form:
        return KeyForm(data, actor)

    def make(self, request: HttpRequest, actor: Actor, chosen: dict[str, Any]) -> dict[str, str]:
        return {
            "secret": actions.make_key(actor, **chosen)[1],
            "about": "Send this key in the X-API-Key header.",
        }

    def delete_model(self, request: HttpRequest, obj: ApiKey) -> None:
        keys.revoke(self.actor(request, obj), obj)


@admin.register(Event)
class EventAdmin(ManagedAdmin):
    """Who changed what, and when."""

    title = "Log"
    list_display = ["when", "who", "what", "project"]
    list_display_links = None
    list_filter = ["project"]
    list_select_related = ["member", "project"]
    fields = ["created_at", "who", "what"]
    search_fields = ["summary", "member__name"]
    ordering = ["-id"]
    menu_order = 90
    allowed = ()

    def describe(self, row: Event) -> str:
        return "an entry in the log"

    def when(self, event: Event) -> Any:
        return event.created_at

    def what(self, event: Event) -> str:
        return actions.in_words(event)
