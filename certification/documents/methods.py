"""What a certificate says in prose: the paragraph for a paper, and what it does not promise."""

from collections.abc import Mapping, Sequence
from typing import Any

from certification.kinds.base import Issued
from certification.sentences import SIMULATED, TAKEN_OUT, Sentences
from certification.words import count, with_and
from judging.kinds import kind_named

ABOUT_PEOPLE = (
    "It is about agreement with the people who labelled the sample, not about the truth. If they are careless, it "
    "certifies agreement with careless people.",
    "It holds only for these items, these versions of the labellers and this meaning of the question.",
    "It rests on those people having seen no answer outside this site.",
)
FITTED_TRUTH = "The Dawid-Skene truth is fitted to the sample itself, so the stated level is approximate."


def methods_paragraph(said: Sentences, issued: Sequence[Issued | None], certificate_id: str) -> str:
    """The paragraph for a paper's methods section. `issued` has the document of each part's look."""
    kind, figure, question = said.kind, said.figure, said.question
    looks = [
        (part, own) for part, own in zip(figure.parts, issued, strict=True) if own and part in figure.finished
    ]
    cascades = dict.fromkeys(_cascade(own["cascade"]) for _, own in looks)
    replaced = sum(map(said.replaced, figure.parts))
    asked = f" (“{question.description}”)" * bool(question.description)
    sentences = [
        f"We model-labelled “{question.name}”{asked} on a corpus of {figure.population.size:,} items with "
        f"{with_and(cascades)}, using Potato Site.",
        *(
            part.population.about(how)
            for part, own in looks
            if part.tested and (how := kind.method(question, part.tested, own))
        ),
        f"People later labelled {replaced:,} of the accepted items, and their labels replace the model's."
        * bool(replaced),
        said.headline,
        kind.analysis(question, figure),
        *(
            part.population.about(f"Reviewers later overruled {part.overruled.items:,} of the blind answers.")
            for part, _ in looks
            if part.overruled
        ),
        _rejected_in_words(looks[-1][1].get("rejections", ()) if looks else ()),
        f"Another {count(figure.population.withdrawn, 'item was', 'items were')} {TAKEN_OUT}."
        * bool(figure.population.withdrawn),
        SIMULATED * any(part.simulated for part, _ in looks),
        f"(Certificate {certificate_id}.)",
    ]
    return " ".join(filter(None, sentences))


def _rejected_in_words(rejections: Sequence[Mapping[str, Any]]) -> str:
    standing = [each for each in rejections if not each["undone_at"]]
    answers = count(sum(each["answers"] for each in standing), "answer")
    return f"We rejected {answers} by {count(len(standing), 'annotator')}." * bool(standing)


def not_promised(said: Sentences, issued: Sequence[Issued]) -> list[str]:
    designs = (
        design for own in issued if own["truth"] == "dawid_skene" for design in own["sampling_designs"][-1:]
    )
    fitted = [FITTED_TRUTH] * any(design["labels_asked"] > design["items"] for design in designs)
    return [*said.kind.limits, *(ABOUT_PEOPLE if said.kind.certifies else ()), *fitted]


def _cascade(cascade: Sequence[Mapping[str, Any]]) -> str:
    def tier(each: Mapping[str, Any]) -> str:
        prompt = f", prompt {each['prompt_hash']}" if each["prompt_hash"] else ""
        kind = kind_named(each["kind"]).title.lower()
        return f"{each['model'] or each['source']} ({kind}, version {each['number']}{prompt})"

    return f"{'a cascade of ' * (len(cascade) > 1)}{with_and(map(tier, cascade))}"
