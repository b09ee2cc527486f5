"""The admin site, with its pages for projects, webhooks and the site's operator."""

from typing import Any, NoReturn, cast

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.text import Truncator

from projects import lifecycle, panels, webhooks
from projects.access import projects_of
from projects.accounts import invitations, login, members
from projects.admin_base import ManagedAdmin
from projects.edits import editing, guard, meaning_field
from projects.errors import Conflict
from projects.models import Invitation, Job, Project, Role, User, Webhook
from projects.option_fields import shown_on


def refuse_login(request: HttpRequest, extra_context: Any = None) -> HttpResponse:
    """Replaces the admin's own log-in form, which nothing throttles. A manager who has signed in goes on."""
    if request.method == "GET" and admin.site.has_permission(request):
        wanted = request.GET.get("next", "")
        return redirect(wanted if url_has_allowed_host_and_scheme(wanted, None) else "admin:index")
    raise PermissionDenied("The admin is for those who manage a project.")


admin.site.login = login_required(refuse_login)  # type: ignore[method-assign]


def not_found(request: HttpRequest, **_: str) -> NoReturn:
    """Replaces "view on site", which sends any manager to any row's address, and so names others' projects."""
    raise Http404


class OperatorAdmin(ManagedAdmin):
    def has_module_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active and cast(User, request.user).is_superuser


class AccountForm(forms.ModelForm):
    def clean_username(self) -> str:
        name: str = self.cleaned_data["username"]
        if User.objects.filter(username__iexact=name).exists():
            raise forms.ValidationError("Another account has this name. Capitals make no difference.")
        return name

    class Meta:
        labels = {
            "is_active": "May sign in",
            "is_staff": "May create projects",
            "is_superuser": "Site operator",
        }
        help_texts = {
            "is_active": "Without this, the keys and invitation links that they made stop working too.",
            "is_staff": "Managers always may. It is worked out again whenever one of this person’s roles changes.",
            "is_superuser": "An operator may enter every project, and manages the accounts.",
        }


@admin.register(User)
class AccountAdmin(OperatorAdmin):
    """Everyone with an account on this site."""

    form = AccountForm
    fields = ["username", "email", "is_active", "is_staff", "is_superuser"]
    list_display = ["username", "email", "last_login", "standing", "password_link"]
    search_fields = ["username", "email"]
    ordering = ["username"]
    menu_order = 55
    allowed = ("add", "change")

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).filter(crowd_worker=False)

    def standing(self, user: User) -> str:
        if not user.is_active:
            return "Shut out"
        return "Site operator" if user.is_superuser else "May sign in"

    @admin.display(description="Password")
    def password_link(self, user: User) -> str:
        return format_html(
            '<a href="{}">Make a reset link</a>', reverse("admin:projects_user_reset", args=[user.pk])
        )

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return ["username"] if obj else []

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        if obj.pk == request.user.pk and not (obj.is_active and obj.is_superuser):
            raise Conflict("You cannot shut yourself out. Ask another operator to.")
        if not change:
            obj.set_unusable_password()
        obj.is_staff |= obj.is_superuser or (change and projects_of(obj, Role.MANAGER).exists())
        obj.save()
        if "email" in form.changed_data:
            login.forget_other_addresses(obj)
        if form.initial.get("is_superuser") and not (obj.is_superuser and obj.is_active):
            Invitation.objects.exclude(user=None).delete()  # they may hold a link to anybody's password
        if change and not obj.is_superuser:
            members.dismiss_operator(obj)

    def response_add(self, request: HttpRequest, obj: User, post_url_continue: Any = None) -> HttpResponse:
        return self._link_page(request, obj)

    def get_urls(self) -> list[Any]:
        return [self.route("<str:object_id>/reset/", self.reset_view, "reset"), *super().get_urls()]

    def reset_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        user = self.row(request, object_id)
        if request.method == "POST":
            return self._link_page(request, user)
        about = "Whoever opens the link chooses a new password. The present one works until then."
        return self.form_page(
            request, f"Reset the password of {user}", forms.Form(), about=about, button="Make the link"
        )

    def _link_page(self, request: HttpRequest, user: User) -> HttpResponse:
        return self.secret_page(
            request,
            f"Password link for {user}",
            secret=request.build_absolute_uri(invitations.to_account(user)),
            about="Send it to them alone. It works once, within 14 days, unless their password or address changes.",
            back=reverse("admin:projects_user_changelist"),
        )


@admin.register(Job)
class JobAdmin(OperatorAdmin):
    """The background work of every project."""

    list_display = ["job", "project", "status", "done", "total", "outcome", "created_at"]
    list_display_links = None
    list_filter = ["status"]
    list_select_related = ["project"]
    fields = ["title", "status", "message"]
    ordering = ["-id"]
    menu_order = 85
    allowed = ()

    def job(self, job: Job) -> str:
        listed = not job.routine or job.status == Job.Status.FAILED
        return format_html('<a href="{}">{}</a>', job.get_absolute_url(), job.title) if listed else job.title

    def outcome(self, job: Job) -> str:
        return Truncator(job.message).chars(120)


class ProjectForm(forms.ModelForm):
    class Meta:
        widgets = {
            "name": forms.TextInput({"dir": "auto", "size": 50}),
            "instructions": forms.Textarea({"dir": "auto"}),
        }
        help_texts = {
            "instructions": "Annotators have these at hand on every item. Markdown works. You can write them later.",
            "archived": "An archived project keeps its answers and takes no new ones. You can reopen it.",
        }


class DeleteForm(forms.Form):
    typed_slug = forms.CharField(label="Type the project’s short name")


@admin.register(Project)
class ProjectAdmin(ManagedAdmin):
    """The projects that you manage."""

    form = ProjectForm
    list_display = ["name", "size", "created", "state", "overview"]
    list_filter = ["archived"]
    search_fields = ["name"]
    readonly_fields = ["address"]
    logs_changes = False
    menu_order = 0

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        return redirect("new-project")

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        asked = self._meaning_field(request, obj)
        return ["name", "instructions", *asked, "address", "archived"]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = type("ProjectForm", (ProjectForm,), dict(self._meaning_field(request, obj)))
        return super().get_form(request, obj, change, form=form, **kwargs)

    def _meaning_field(self, request: HttpRequest, project: Project | None) -> dict[str, forms.Field]:
        """`meaning_field`, cached on the request: it counts answers, and the admin asks for it several times."""
        if "meaning_field" not in vars(request):
            question = "If you edited the instructions, does that change their meaning?"
            vars(request)["meaning_field"] = meaning_field(project.schemes.all() if project else (), question)
        return vars(request)["meaning_field"]

    @admin.display(description="Items", ordering="item_count")
    def size(self, project: Project) -> str:
        return f"{project.size:,}"

    @admin.display(ordering="created_at")
    def created(self, project: Project) -> Any:
        return project.created_at

    @admin.display(ordering="archived")
    def state(self, project: Project) -> str:
        return "Archived" if project.archived else "In use"

    def overview(self, project: Project) -> str:
        return format_html('<a href="{}">Open</a>', project.get_absolute_url())

    @admin.display(description="Short name")
    def address(self, project: Project) -> str:
        return format_html("<code>{}</code> names it in links, commands and the API.", project.slug)

    def save_model(self, request: HttpRequest, obj: Project, form: Any, change: bool) -> None:
        lifecycle.change(self.actor(request, obj), **form.cleaned_data)

    def response_post_save_change(self, request: HttpRequest, obj: Project) -> Any:
        return redirect("settings", obj.slug)

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        project = self.row(request, object_id)
        self.enter(request, project)
        form = DeleteForm(request.POST or None)
        if form.is_valid():
            with shown_on(form):
                lifecycle.delete(self.actor(request, project), **form.cleaned_data)
                messages.success(request, "The project is closed, and its data is being erased.")
                return redirect("home")
        return self.form_page(request, "Delete this project", form, "delete_project")

    def get_urls(self) -> list[Any]:
        return [
            self.route("<str:object_id>/settings/<slug:name>/", self.panel_view, "panel"),
            *super().get_urls(),
        ]

    def panel_view(self, request: HttpRequest, object_id: str, name: str) -> HttpResponse:
        project, panel = self.row(request, object_id), panels.PANELS.get(name)
        if panel is None:
            raise Http404
        self.enter(request, project)
        with editing(request, project):
            form = guard(panel.form(project, request.POST if request.method == "POST" else None))
            if form.is_valid():
                with shown_on(form):
                    panels.change(self.actor(request, project), name, form.cleaned_data)
                    messages.success(request, "Saved.")
                    return redirect(reverse("admin:projects_project_panel", args=[project.pk, name]))
        return self.form_page(request, panel.title, form, about=panel.about)


@admin.register(Webhook)
class WebhookAdmin(ManagedAdmin):
    """Tell another program when a job finishes, a contract changes or a stream raises an alarm."""

    list_display = ["url", "last_outcome", "project"]
    list_filter = ["project"]
    ordering = ["id"]
    menu_order = 82
    formfield_overrides = {type(Webhook._meta.get_field("url")): {"assume_scheme": "https"}}

    def describe(self, row: Webhook) -> str:
        return f"webhook {row.pk}"  # its address may hold a secret

    def save_model(self, request: HttpRequest, obj: Webhook, form: Any, change: bool) -> None:
        if "url" in form.changed_data:
            obj.maker_id = self.actor(request, obj).answerable_id
            request.webhook_to_try = obj  # type: ignore[attr-defined]
        obj.save()

    def response_add(self, request: HttpRequest, obj: Webhook, post_url_continue: Any = None) -> HttpResponse:
        return redirect(self.list_url(obj.project))

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        """A new address is tried after the save's transaction, so that nobody else waits for the network."""
        response = super().changeform_view(request, object_id, *args, **kwargs)
        if not (webhook := getattr(request, "webhook_to_try", None)):
            return response
        if fault := webhooks.try_address(webhook):
            messages.warning(
                request, f"The webhook is saved, but nothing can be delivered to it now. {fault}"
            )
        if object_id:
            return response
        about = "Each delivery is signed with this secret, in the X-Potato-Signature header."
        return self.secret_page(
            request, "New webhook", secret=webhook.secret, about=about, back=self.list_url(webhook.project)
        )
