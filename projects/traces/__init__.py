"""Traces and dialogues as numbered steps. An item keeps its original, which is read each time that it is needed.

The client ships this folder too, through a link, so it imports nothing of the site's and its own imports are relative.
"""

from .reading import has_steps, is_conversation, is_trace, steps_of
from .steps import Step, steps_text

__all__ = ["Step", "has_steps", "is_conversation", "is_trace", "steps_of", "steps_text"]
