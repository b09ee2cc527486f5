"""The pages for invitation links, joining an open project, and one's own API keys."""

from collections.abc import Callable
from typing import Any, cast

from allauth.core import ratelimit
from django import forms
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.forms import SetPasswordForm, UserCreationForm
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext, gettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from projects.access import Actor
from projects.accounts import actions, invitations, keys, members
from projects.errors import Conflict
from projects.middleware import carried_out
from projects.models import Invitation, Project, Role, User
from projects.options import Enrolment
from projects.pages import project_page


class SignUpForm(UserCreationForm):
    email = forms.EmailField(
        label=gettext_lazy("Email"),
        required=False,
        help_text=gettext_lazy("Optional. It lets you reset a forgotten password."),
    )

    class Meta:
        model = User
        fields = ("username", "email")
        help_texts = {
            "username": gettext_lazy("Colleagues see it. Use letters, digits and @ . + - _ with no spaces.")
        }


@never_cache
def invitation(request: HttpRequest, token: str) -> HttpResponse:
    found = invitations.find(token)
    if found.user:
        form: forms.Form = SetPasswordForm(found.user, request.POST or None)
        title = gettext("Choose a password, %(name)s") % {"name": found.user.username}
        return _enter(request, title, form, lambda user: invitations.accept(found, user))
    if found.project:
        return _join(request, found.project, found, lambda user: invitations.accept(found, user))
    if User.objects.filter(is_superuser=True).exists():
        raise Conflict(gettext(invitations.SPENT))
    first = SignUpForm(request.POST or None)
    then = "home" if Project.objects.exists() else "new-project"
    title = gettext("Create the first account")
    return _enter(request, title, first, lambda user: invitations.accept(found, user), then=then)


@never_cache
def join(request: HttpRequest, slug: str) -> HttpResponse:
    project = Project.objects.filter(slug=slug, archived=False).first()
    if project is None or Enrolment.of(project) == Enrolment():
        raise Http404

    def admit(user: User) -> None:
        if not Enrolment.of(project).admits(user.username):
            raise invitations.NotInvited(
                gettext("This name is not on the project's list. Ask its manager for an invitation.")
            )
        invitations.join(project, user)

    return _join(request, project, None, admit)


def _join(
    request: HttpRequest, project: Project, link: Invitation | None, admit: Callable[[User], None]
) -> HttpResponse:
    members.require_open(project)
    if request.user.is_authenticated:
        invitations.gives_a_role(project, request.user, link)  # so that a refusal comes before the form
    form = None if request.user.is_authenticated else SignUpForm(request.POST or None)
    return _enter(
        request, gettext("Join %(project)s") % {"project": project.name}, form, admit, can_sign_in=True
    )


def _enter(
    request: HttpRequest,
    title: str,
    form: Any,
    admit: Callable[[User], None],
    *,
    can_sign_in: bool = False,
    then: str = "home",
) -> HttpResponse:
    """Save the form's account, or take the signed-in one, and let it in; all or nothing."""
    if request.method == "POST":
        if refused := ratelimit.consume_or_429(request, action="login"):
            return refused
        if form is None or form.is_valid():
            with transaction.atomic():
                user = form.save() if form else cast(User, request.user)
                admit(user)
            if form:
                login(request, user)
            return redirect(then)
    return render(request, "projects/enter.html", {"title": title, "form": form, "can_sign_in": can_sign_in})


class KeyForm(forms.Form):
    name = forms.CharField(
        label=gettext_lazy("Name"),
        max_length=100,
        help_text=gettext_lazy("What it is for, so that you know later which to revoke."),
    )
    role = forms.ChoiceField(label=gettext_lazy("May act as"))
    read_only = forms.BooleanField(required=False, label=gettext_lazy("May only read"))
    for_project = forms.BooleanField(
        required=False,
        label=gettext_lazy("The project’s own key"),
        help_text=gettext_lazy(
            "It acts as nobody, so it cannot label, and what it reads does not spoil your blind work."
        ),
    )

    def __init__(self, data: Any, actor: Actor) -> None:
        super().__init__(data)
        self.fields["role"].choices = actions.roles_up_to(actor.role)  # type: ignore[attr-defined]
        if not actor.can(Role.MANAGER):
            del self.fields["for_project"]


@project_page(Role.ANNOTATOR)
def own_keys(request: HttpRequest, actor: Actor) -> HttpResponse:
    form, secret = KeyForm(request.POST or None, actor), ""
    if form.is_valid():
        secret = actions.make_key(actor, **form.cleaned_data)[1]
        carried_out(request, request.path)
        form = KeyForm(None, actor)
    live = actions.keys_of(actor).filter(member=actor.member, revoked_at=None)
    return render(request, "projects/settings/keys.html", {"form": form, "secret": secret, "keys": live})


@project_page(Role.ANNOTATOR)
@require_POST
def revoke(request: HttpRequest, actor: Actor, key_id: int) -> HttpResponse:
    keys.revoke(actor, get_object_or_404(actions.keys_of(actor), pk=key_id))
    messages.success(request, gettext("The key no longer works."))
    return redirect("own-keys", actor.project.slug)
