"""Whichever of the answer and the verdict is stored last finds the other."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from django.db import transaction
from django.dispatch import receiver

from annotation.models import Answer, Purpose
from annotation.signals import answered
from judging.inline.options import Inline
from judging.late_verdicts import filling
from judging.models import ModelRun, Version
from judging.signals import run_finished, version_chosen
from projects.access import Actor


@receiver(answered)
def after_answer(actor: Actor, answers: Sequence[Answer], **_: Any) -> None:
    for answer in answers:
        early = answer.evidence and answer.machine is None and answer.purpose == Purpose.ASSIGNED
        if early and answer.scheme_id in Inline.of(actor.project).schemes:
            fill = partial(filling.fill, actor.project, answer.scheme_id, [answer.item_id])
            transaction.on_commit(fill, robust=True)


@receiver(run_finished)
def after_run(run: ModelRun, **_: Any) -> None:
    catch_up(run.version)


@receiver(version_chosen)
def catch_up(version: Version, **_: Any) -> None:
    project = version.labeller.project
    if version.scheme_id in Inline.of(project).schemes:
        filling.fill_all.nudge(project, key=str(version.scheme_id), scheme=version.scheme_id)
