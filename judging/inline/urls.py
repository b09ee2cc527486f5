from django.urls import path

from judging.inline import api as endpoints

api = [path("hints", endpoints.HintView.as_view(), name="api-hints")]
