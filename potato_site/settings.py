"""Settings come from the environment (docs/deployment.md). With none set, the site is private to this machine."""

import logging
import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import environ
from csp.constants import NONE, SELF
from django.utils.encoding import escape_uri_path

from potato_site.machine import generated_secret, site_home
from projects.errors import Invalid

env = environ.Env()
PACKAGE = Path(__file__).resolve().parent

POTATO_HOME = site_home()
SECRET_KEY = env.str("POTATO_SECRET_KEY", "") or generated_secret(POTATO_HOME)
DEBUG = False

# The address that people use. The URL patterns hold its path, so a whole link is SITE_URL and `reverse(...)`.
_address = urlsplit(env.str("POTATO_URL", ""))
if any(_address) and not (_address.scheme in ("https", "http") and _address.hostname):
    raise Invalid("POTATO_URL must begin with https:// or http://, as in https://labels.example.org.")
if _address.query or _address.fragment or re.search("[<>]", unquote(_address.path)):
    raise Invalid("POTATO_URL may end in a plain path and no more, as in https://example.org/labels.")
SITE_URL = f"{_address.scheme}://{_address.netloc}" if _address.netloc else ""
SITE_PATH = unquote(_address.path).rstrip("/")
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *env.list("POTATO_ALLOWED_HOSTS", default=[])]
if SITE_URL:
    ALLOWED_HOSTS.append(_address.hostname)
    CSRF_TRUSTED_ORIGINS = [SITE_URL]
if _address.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = [f"^{re.escape(f'{SITE_PATH}/'[1:])}(healthz|readyz|metrics)$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
    ALLAUTH_TRUSTED_PROXY_COUNT = env.int("POTATO_PROXIES", 1)
if SITE_PATH:
    # The host is shared with other programs. They keep their own cookies, and HSTS is for its owner to set.
    SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = "potato_sessionid", "potato_csrftoken"
    SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = f"{escape_uri_path(SITE_PATH)}/"
    SECURE_HSTS_SECONDS = 0
    SILENCED_SYSTEM_CHECKS = ["security.W004"]

INSTALLED_APPS = [
    # Each app's `wiring.py` runs in this order, so a higher app's receivers and list entries come first.
    "potato_site",
    "certification",
    "judging",
    "annotation",
    "projects",
    "django.contrib.admin.apps.SimpleAdminConfig",  # the root URLs load the admin, so commands need not
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.forms",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "rest_framework",
    "drf_spectacular_sidecar",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "potato_site.monitoring.measure_requests",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "annotation.crowd.middleware.CrowdMiddleware",
    "potato_site.languages.LanguageMiddleware",
    "projects.middleware.RefusalMiddleware",
    "projects.middleware.RepeatMiddleware",
]

ROOT_URLCONF = "potato_site.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A checkout has the templates at the top. The wheel carries them in this app, where APP_DIRS finds them.
        "DIRS": [] if (PACKAGE / "templates").exists() else [PACKAGE.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "projects.pages.project_context",
            ],
            "builtins": ["django.templatetags.i18n"],
            "libraries": {"languages": "potato_site.languages"},
        },
    }
]
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"  # so that our templates can replace its own

DATABASES: dict[str, dict[str, Any]]
if env.str("DATABASE_URL", ""):
    DATABASES = {"default": env.db_url("DATABASE_URL")}
else:
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": POTATO_HOME / "site.sqlite3"}}
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    if os.name == "posix":
        DATABASES["default"]["ENGINE"] = "potato_site.sqlite"
    DATABASES["default"]["OPTIONS"] = {
        # A deferred transaction that reads and then writes fails at once if another write came between.
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA cache_size=-32000",
    }
elif DATABASES["default"]["ENGINE"].endswith("postgresql"):
    DATABASES["default"]["ENGINE"] = "potato_site.postgresql"
DATABASES["default"] |= {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# Log-in throttling and the memory of sent forms must hold across processes, and while Redis is down.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "site_cache",
        "OPTIONS": {"MAX_ENTRIES": 20_000},
    },
    "local": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache", "OPTIONS": {"MAX_ENTRIES": 20_000}},
}

REDIS_URL = env.str("REDIS_URL", "")
JOB_WAKER = "potato_site.celery.wake" if REDIS_URL else None
JOB_LEASE_SECONDS = env.float("POTATO_JOB_LEASE_SECONDS", 15)

AUTH_USER_MODEL = "projects.User"
AUTHENTICATION_BACKENDS = ["projects.accounts.sessions.Backend"]
SESSION_ENGINE = "projects.accounts.sessions"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.PBKDF2PasswordHasher"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "home"
ACCOUNT_ADAPTER = "projects.accounts.login.AccountAdapter"
ACCOUNT_FORMS = {"reset_password": "projects.accounts.login.ResetForm"}
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False  # that mail offers a sign-up, and the site is by invitation
ACCOUNT_SESSION_REMEMBER = True
# Generous for each address, since a whole classroom may share one.
ACCOUNT_RATE_LIMITS = {"login": "200/m/ip", "login_failed": "30/m/ip,5/300s/key"}
SOCIALACCOUNT_ADAPTER = "projects.accounts.login.SingleSignOnAdapter"
if env.str("POTATO_OIDC_URL", ""):
    INSTALLED_APPS.append("allauth.socialaccount.providers.openid_connect")
    SOCIALACCOUNT_PROVIDERS = {
        "openid_connect": {
            "OAUTH_PKCE_ENABLED": True,
            "APPS": [
                {
                    "provider_id": "sso",
                    "name": env.str("POTATO_OIDC_NAME", "Single sign-on"),
                    "client_id": env.str("POTATO_OIDC_CLIENT_ID"),
                    "secret": env.str("POTATO_OIDC_SECRET"),
                    "settings": {"server_url": env.str("POTATO_OIDC_URL")},
                }
            ],
        }
    }

# With no mail server, a reset link must not end up in a log: an operator makes one with `potato user add`.
SENDS_MAIL = bool(env.str("EMAIL_URL", ""))
vars().update(env.email_url("EMAIL_URL") if SENDS_MAIL else env.email_url_config("dummymail://"))
EMAIL_TIMEOUT = 15  # a password reset is sent while its request waits
DEFAULT_FROM_EMAIL = env.str("POTATO_FROM_EMAIL", "potato@localhost")

TIME_ZONE = env.str("POTATO_TIME_ZONE", "UTC")
LANGUAGE_CODE = "en-gb"  # for dates such as 3 Jan 2027, in the admin as on the other pages
LANGUAGES = [(LANGUAGE_CODE, "English"), ("ar", "العربية"), ("ru", "Русский"), ("es", "Español")]
LANGUAGE_COOKIE_NAME, LANGUAGE_COOKIE_PATH = "potato_language", f"{escape_uri_path(SITE_PATH)}/"
LANGUAGE_COOKIE_AGE, LANGUAGE_COOKIE_SAMESITE = 365 * 24 * 3600, "Lax"
LANGUAGE_COOKIE_HTTPONLY, LANGUAGE_COOKIE_SECURE = True, _address.scheme == "https"
FORMAT_MODULE_PATH = "potato_site.formats"

STATIC_URL = f"{SITE_PATH}/static/"
_plotly = find_spec("plotly")
assert _plotly and _plotly.origin
MANUAL = PACKAGE / "docs" if (PACKAGE / "docs").exists() else PACKAGE.parent / "docs"  # a wheel, a checkout
STATICFILES_DIRS = [
    ("plotly", Path(_plotly.origin).parent / "package_data"),
    ("manual/images", MANUAL / "images"),
]
WHITENOISE_USE_FINDERS = True  # served from the packages themselves, with no collecting step
MEDIA_ROOT = POTATO_HOME / "files"
FILE_UPLOAD_HANDLERS = ["projects.storage.LimitedUploads"]
DATA_UPLOAD_MAX_MEMORY_SIZE = 32 * 2**20

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "img-src": [SELF, "data:", "blob:", "https:"],  # an item's image field may be an address
        "object-src": [NONE],
        "base-uri": [NONE],
        "frame-ancestors": [NONE],
    }
}

API_REQUESTS_PER_MINUTE = env.int("POTATO_API_REQUESTS_PER_MINUTE", 30_000)
METRICS_TOKEN = env.str("POTATO_METRICS_TOKEN", "")
WEBHOOK_PRIVATE_HOSTS = env.list("POTATO_WEBHOOK_PRIVATE_HOSTS", default=[])
PROLIFIC_KEYS_URL = env.str(
    "POTATO_PROLIFIC_KEYS_URL", "https://api.prolific.com/.well-known/study/jwks.json"
)
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "projects.api.policies.KeyAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["projects.api.policies.SignedIn"],
    "DEFAULT_THROTTLE_CLASSES": ["projects.api.policies.CallerThrottle"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["projects.api.policies.JSONParser"],
    "DEFAULT_PAGINATION_CLASS": "projects.api.policies.Pages",
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_SCHEMA_CLASS": "projects.api.schema.Schema",
    "EXCEPTION_HANDLER": "projects.api.errors.handle",
    "URL_FORMAT_OVERRIDE": None,
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Potato Site API",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": re.escape(SITE_PATH) + r"/api/v1(/projects/\{slug\})?",
    "SERVE_INCLUDE_SCHEMA": False,
    "COMPONENT_SPLIT_REQUEST": True,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "GET_LIB_DOC_EXCLUDES": "projects.api.schema.internal_classes",
    "POSTPROCESSING_HOOKS": [],  # enums stay in place, so that their generated names cannot clash
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"class": "potato_site.logs.JsonLines"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": env.str("POTATO_LOG_LEVEL", "WARNING")},
    "loggers": {
        "django": {"handlers": []},
        "django.request": {"level": logging.ERROR},
        "httpx2": {"level": logging.WARNING},  # it would log each address, and a webhook's may hold a secret
    },
}
