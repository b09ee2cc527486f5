from annotation import queue, signals
from annotation.quality import grading, qualifying
from projects.signals import scheme_changed

queue.GOLD_PICKERS.append(qualifying.pick)
signals.answered.connect(grading.note_answers)
signals.skipped.connect(grading.note_skip)
scheme_changed.connect(grading.follow_scheme)
