"""Logging in: allauth's adapters, who may choose a password, and where a reset is mailed."""

from typing import Any

from allauth.account import forms, views
from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.models import EmailAddress
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext, gettext_noop, override

from projects import web_slots
from projects.errors import Conflict
from projects.models import User

SIGN_ON_ONLY = gettext_noop("This account signs in through single sign-on, and has no password on this site.")


def sign_on_only(user: User) -> bool:
    """Whether the account has only single sign-on. It may set no password, which would outlive that access."""
    return not user.has_usable_password() and SocialAccount.objects.filter(user=user).exists()


@login_required
def set_password(request: HttpRequest) -> HttpResponse:
    if isinstance(request.user, User) and sign_on_only(request.user):
        return render(request, "account/sign_on_only.html", {"message": gettext(SIGN_ON_ONLY)})
    return views.password_set(request)


class ResetForm(forms.ResetPasswordForm):
    def clean_email(self) -> str:
        email = super().clean_email()
        # allauth finds an account's own address only if it was stored in lower case.
        found = {*self.users, *User.objects.filter(email__iexact=email, is_active=True)}  # type: ignore[has-type]
        self.users = [user for user in found if not sign_on_only(user)]
        return email


def forget_other_addresses(user: User) -> None:
    """Delete the account's former addresses, which allauth keeps and would mail a reset to."""
    EmailAddress.objects.filter(user=user).exclude(email__iexact=user.email).delete()


class AccountAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False  # accounts come from invitations, open projects and single sign-on

    def send_mail(self, template_prefix: str, email: str, context: dict[str, Any]) -> None:
        # A slow mail server holds up nobody else. The mail is in English, as its template is.
        with web_slots.aside(), override(None):
            super().send_mail(template_prefix, email, context)

    def set_password(self, user: Any, password: str) -> None:
        if sign_on_only(user):
            raise Conflict(gettext(SIGN_ON_ONLY))
        super().set_password(user, password)


class SingleSignOnAdapter(DefaultSocialAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest, sociallogin: Any) -> bool:
        return True  # the operator chose the provider, and a new account belongs to no project
