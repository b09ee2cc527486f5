from functools import partial

import pytest

from tests.certification.solo.helpers import Bench, reply
from tests.fake_model import FakeModel


@pytest.fixture
def model():
    with FakeModel(reply) as server:
        yield server


@pytest.fixture
def bench(db, model):
    return partial(Bench, model)
