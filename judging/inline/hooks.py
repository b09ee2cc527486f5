from annotation import signals, suggestions
from judging.inline.assistant import Hints
from judging.inline.source import InlineJudge, keep_kappa_live

suggestions.SOURCES += [InlineJudge(), Hints()]
signals.answered.connect(keep_kappa_live)
