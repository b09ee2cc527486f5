"""The prompts of a solo study. Each becomes a version of the solo judge's rubric."""

from typing import NamedTuple

from certification.solo import study
from certification.solo.options import MAX_DESCRIPTION
from judging.alignment import judges
from judging.asking.verdict import storable
from judging.labellers import MAX_RUBRIC
from potato_site.moving_in.folder import PotatoFolder, read_json, reading
from projects.access import Actor
from projects.words import count


class Prompts(NamedTuple):
    texts: list[str]  # oldest first, and the one in use again at the end
    description: str


def read_prompts(folder: PotatoFolder) -> Prompts:
    with reading(folder.solo):
        state = read_json(folder.solo, {})
        texts = {each["version"]: each["prompt_text"].strip() for each in state.get("prompt_versions", [])}
        ordered = [*texts.values(), texts.get(state.get("current_prompt_version"))]
        description = storable(str(state.get("task_description") or ""), MAX_DESCRIPTION)
        return Prompts([storable(text, len(text)) for text in ordered if text], description)


def bring(actor: Actor, prompts: Prompts) -> list[str]:
    """Says what came and what did not. A rubric that the project file gives stays in use."""
    found, total = study.find(actor.project), len(set(prompts.texts))
    if found is None:
        return [f"Left {count(total, 'prompt')} behind, since `solo_mode` is not enabled."] * bool(total)
    if not found.options.description:
        found.options.model_copy(update={"description": prompts.description}).save(actor.project)
    fitting, own = [text for text in prompts.texts if len(text) <= MAX_RUBRIC], found.version.rubric
    for text in [*fitting, *([own] if own else [])]:
        judges.revise(actor, found.judge, rubric=text)
    brought = len(set(fitting))
    lines = [f"Added {count(brought, 'solo prompt')} to the versions of the rubric."] * bool(brought)
    too_long = f"{count(total - brought, 'prompt is', 'prompts are')} too long for a rubric."
    return lines + [too_long] * (total > brought)
