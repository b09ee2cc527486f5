"""Django's database sessions and allauth's log-in, with the two reads of every request made through `rows`."""

from typing import Any

from allauth.account.auth_backends import AuthenticationBackend
from django.contrib.sessions.backends import db
from django.utils import timezone

from projects import bulk, rows
from projects.models import User


class SessionStore(db.SessionStore):
    def _get_session_from_db(self) -> Any:
        now = bulk.db_time(timezone.now())
        session = rows.first(self.model, "session_key = %s AND expire_date > %s", [self.session_key, now])
        if session is None:
            self._session_key = None
        return session


class Backend(AuthenticationBackend):
    def get_user(self, user_id: int) -> User | None:
        return rows.first(User, "id = %s AND is_active", [user_id])
