"""A project's certificate in words: as blocks, and from those as Markdown or HTML."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import Any

from django.http import Http404, HttpResponse
from django.template.loader import render_to_string
from django.utils.http import content_disposition_header

from annotation.export.card import escaped
from certification.badges import badge
from certification.documents.issuing import cohorts_in, sentences_of
from certification.documents.methods import methods_paragraph, not_promised
from certification.figures import Part
from certification.kinds import KINDS, title_of
from certification.kinds.base import labelled_by
from certification.models import Phase, Status
from certification.sentences import Sentences, audit_sentence
from certification.words import count, number, percent, table
from judging.templatetags.judges import cost
from projects.models import Project, Withdrawal

EVIDENCE = "The evidence: looks, samples, labellers and what people read"
Block = dict[str, Any]
Document = Mapping[str, Any]
FORMATS = {"md": "text/markdown", "html": "text/html", "json": "application/json"}
DELIVERED = {
    "auto:accepted": "Machine labels, certified",
    "auto:accepted_uncertified": "Machine labels, uncertified",
    "auto:released": "Machine labels, released by a stream",
    "auto:provisional": "Machine labels, provisional",
    "human:accepted": "Labelled by people",
    "adjudicated:accepted": "Decided by a reviewer",
    "auto:pending_recert": "Machine labels withheld until a new look",
    "auto:revoked": "Machine labels revoked",
    "none:not_asked": "Not asked, given their other labels",
    "none:withdrawn": "Withdrawn or replaced",
    "none:pending": "No label yet",
}
ONLY_IN_FILES = ("Version id", "Version ids", "Prompt hash")  # columns for checking a bundle against
OUTCOMES = {"margin": "Spent on the look before it"}
STAGES = {"calibrate": "Pilot", "certify": "Look", "audit": "Audit"}


def render(whole: Document, form: str) -> str:
    if form == "json":
        return json.dumps(whole, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
    if form == "html":
        return render_to_string(
            "certification/certificate_file.html", {"whole": whole, "blocks": blocks(whole)}
        )
    return "\n\n".join([f"# Certificate: {escaped(whole['study'])}", *map(_markdown, blocks(whole))]) + "\n"


def blocks(whole: Document) -> list[Block]:
    """The blocks of a file, which has nothing folded away."""
    body = (each for block in _body(whole) for each in block.get("blocks", [block]))
    return [_scope(whole), *body, {"h2": "Record"}, {"facts": _record(whole)}]


def page_blocks(whole: Document) -> list[Block]:
    """The blocks of the page, where the answers come first, and their evidence and the hashes are folded."""
    record = {"fold": "Record: labels, calls and hashes", "blocks": [{"facts": _record(whole)}]}
    body, scope = _body(whole), _scope(whole)
    found = [*body, {"h2": "Citing it"}, scope] if whole["certificate_id"] else [scope, *body]
    return list(map(_without_ids, [*found, record]))


def _scope(whole: Document) -> Block:
    gone = sum(each["items"] for each in whole.get("withdrawals", ()))
    cited, items = whole["certificate_id"], count(whole["items"] - gone, "item")
    in_force = any(cohort["phase"] == Phase.FINISHED for _, _, cohort in cohorts_in(whole))
    use = "Cite this id." if in_force else "It certifies nothing now."
    covers = f"Certificate {cited}, for {items}. {use}" if cited else f"Nothing is certified yet of {items}."
    if whole.get("streams") and not cited:
        covers = f"The standing certificate of a stream, in a project of {items}."
    return {"text": f"{covers} Made by {whole['software']}."}


def _body(whole: Document) -> list[Block]:
    found: list[Block] = []
    for claim in whole.get("streams", ()):
        found += _stream(claim)
    for name, scheme in sorted(whole["schemes"].items()):
        if not scheme["contracts"]:
            continue
        found.append({"h2": f"Scheme: {name}"})
        for title, contract in sorted(scheme["contracts"].items()):
            found += _contract(title, sentences_of(scheme, contract), contract, whole["certificate_id"])
        found += [{"h3": "What an export gives"}, *_tables(delivered_table(scheme["delivered"]))]
    return [*found, *_losses(whole)]


def _stream(claim: Document) -> list[Block]:
    items = f"the {count(claim['stop'] - claim['start'], 'item')} from item {claim['start'] + 1:,} on"
    return [
        {"h2": f"Stream of {claim['schema']}, from item {claim['start'] + 1:,}"},
        {"text": claim["statement"]},
        {
            "text": f"It is about {items}. A label is wrong if a person who labels its item blind, under version "
            f"{claim['codebook_version']} of the codebook, gives another. It says nothing of the "
            f"{count(claim['provisional'], 'provisional label')}, nor of any one day, class or group. "
            "Its confidence is its own, apart from that of any contract or other stream."
        },
        {
            "fold": "Who saw verdicts, and what people read",
            "blocks": [*_stream_reveals(claim["host_reveals"]), *_codebook_history(claim["codebook"])],
        },
    ]


def _stream_reveals(reveals: Sequence[Document]) -> list[Block]:
    title = "Reveals to a command or a project key"
    note = "These could show verdicts on sampled items before people had labelled them. We cannot tell who saw them."
    return _tables(table(title, note, list(map(_reveal, reveals)))) or [
        {"facts": [(title, "There were none")]}
    ]


def _losses(whole: Document) -> list[Block]:
    rejections = [
        {
            "Who": f"Member {each['annotator']}",
            "Work": f"From {each['since'][:10]}" if each["since"] else "All",
            "Answers": number(each["answers"]),
            "Rejected": each["at"][:10],
            "Undone": (each["undone_at"] or "–")[:10],
        }
        for each in whole.get("rejections", ())
    ]
    withdrawals = [
        {"Day": each["day"], "How": Withdrawal.Kind(each["kind"]).label, "Items": number(each["items"])}
        for each in whole.get("withdrawals", ())
    ]
    tables = [
        *table("Rejected work", "No figure above uses these answers, unless that was undone.", rejections),
        *table(
            "Withdrawn or replaced items",
            "A sample or a stream that had drawn one of them still counts it.",
            withdrawals,
        ),
    ]
    return [{"h2": "What managers took out"}, *_tables(tables)] if tables else []


def _without_ids(block: Block) -> Block:
    if "blocks" in block:
        return block | {"blocks": list(map(_without_ids, block["blocks"]))}
    if not (shown := block.get("table")):
        return block
    kept = [column not in ONLY_IN_FILES for column in shown["columns"]]
    columns, *rows = (list(compress(cells, kept)) for cells in (shown["columns"], *shown["rows"]))
    return {"table": shown | {"columns": columns, "rows": rows}}


def delivered_table(counts: Mapping[str, int]) -> list[Block]:
    """Shares are of the corpus, as in the contracts' sentences, so withdrawn items have none."""
    kept = {key: items for key, items in counts.items() if key != "none:withdrawn"}
    shares = {key: percent(items / (sum(kept.values()) or 1)) for key, items in kept.items()}
    rows = [
        {"Items": words, "Number": number(counts[key]), "Share": shares.get(key, "–")}
        for key, words in DELIVERED.items()
        if counts.get(key)
    ]
    return table("Labels", "", rows)


def _tables(tables: list[Block]) -> list[Block]:
    return [{"table": each} for each in tables]


def _contract(name: str, said: Sentences, contract: Document, cited: str) -> Iterator[Block]:
    figure, kind = said.figure, said.kind
    shown = badge(kind.name, said.status)
    yield {"h3": f"Contract: {title_of(name, kind.name)}"}
    yield {"text": said.headline, "lead": f"{shown.word}.", "tone": shown.tone}
    yield from ({"text": note, "lead": "Note.", "tone": "warn"} for note in said.notes)
    issued = [cohort["certificate"] for cohort in contract["cohorts"]]
    if not any(issued):
        yield {"text": f"Nothing is certified. The contract asks: {contract['promise']}"}
        return
    yield from _tables(kind.tables(kind.whole(figure)) if kind.pools else [])
    yield {"fold": EVIDENCE, "blocks": list(_evidence(said, contract["cohorts"]))}
    yield {"h4": "What this does not promise"}
    yield {"points": not_promised(said, list(filter(None, issued)))}
    if said.status == Status.MET and not figure.displaced:
        yield {"h4": "For a methods section"}
        yield {"quote": methods_paragraph(said, issued, cited)}


def _evidence(said: Sentences, cohorts: Sequence[Document]) -> Iterator[Block]:
    for part, cohort in zip(said.figure.parts, cohorts, strict=True):
        if cohort["certificate"]:
            yield from _cohort(said, part, cohort)
    histories = {str(each["codebook"]): each["codebook"] for each in cohorts if each["certificate"]}
    for history in histories.values():
        yield from _codebook_history(history)


def _cohort(said: Sentences, part: Part, cohort: Document) -> Iterator[Block]:
    issued, kind = cohort["certificate"], said.kind
    if not part.population.whole:
        yield {"h4": str(part.population).capitalize()}
    if part.phase != Phase.FINISHED and part.reason and part.tested:
        yield {
            "text": f"What follows is no longer in force. It said: {kind.statement(said.question, part.tested)}"
        }
    if part.audit and part.audit.result:
        yield {"text": audit_sentence(part.audit.result, part.audit.due)}
    yield {"facts": _facts(issued, cohort)}
    yield from _tables([] if kind.pools else kind.tables(part.result))
    yield from _tables(table("Labellers", "", [_tier(each) for each in issued["cascade"]]))
    note = "The server drew each at random, and people labelled it with no answer in view."
    yield from _tables(table("Samples", note, [_design(each) for each in issued["sampling_designs"]]))
    note = "Every look that is counted with this one is listed, whatever its contract, labeller or target."
    yield from _tables(table("Earlier looks", note, [_look(each) for each in cohort["earlier_looks"]]))
    note = "These tested much the same texts before this look. Its level does not allow for them."
    yield from _tables(
        table("Looks in other projects", note, list(map(_elsewhere, issued.get("looks_elsewhere", ()))))
    )
    note = "A command or a project key read the answers while the look was open. We cannot tell who saw them."
    yield from _tables(
        table("Exports during the look", note, [_reveal(each) for each in issued["host_reveals"]])
    )


def _facts(issued: Document, cohort: Document) -> list[tuple[str, str]]:
    facts = [("Issued", cohort["issued_at"][:10])]
    if issued["certified"]:
        facts += [("Look", f"{issued['look']}, at level {issued['alpha']:.3g}")] if issued["alpha"] else []
        if issued["n_cert"]:
            facts += [("Sample", f"{count(issued['n_cert'], 'item')}, {labelled_by(issued)}")]
        facts += [("Planned from", count(issued["n_dev"], "other item"))] * bool(issued["n_dev"])
        facts += [("Exports by a command or a project key during the look", "There were none")] * (
            not issued["host_reveals"]
        )
    return facts


def _codebook_history(history: Sequence[Document]) -> Iterator[Block]:
    """The codebook that people read when they gave the evidence, and each later edit that keeps its meaning."""
    before: dict[str, str] = {}
    for version in history:
        wording, when = version["wording"], f"Version {version['number']}, {version['created_at'][:10]}"
        texts = {"Question": wording["description"], "Instructions": wording["instructions"]}
        texts |= {
            f"Label {each['id']}": ": ".join(filter(None, (each["display"] or each["name"], each["tooltip"])))
            for each in wording["labels"]
        }
        changed = [(name, text or "(empty)") for name, text in texts.items() if text != before.get(name, "")]
        if not before:
            yield {"h4": "What people read"}
            yield {"facts": [("Codebook", when), *changed]}
        elif changed:
            yield {"facts": [("Edit that keeps the meaning", f"{when}, by {version['by']}"), *changed]}
        before = texts


def _elsewhere(look: Document) -> dict[str, str]:
    now = ", and since violated" * (look["phase"] == Phase.VIOLATED and look["outcome"] == "passed")
    return {"Project": look["project"], "Scheme": look["schema"], **_look(look)} | {
        "Outcome": look["outcome"].capitalize() + now
    }


def _tier(tier: Document) -> dict[str, str]:
    return {
        "Labeller": tier["source"],
        "Model": " ".join(filter(None, (tier["model"], tier["revision"]))) or "–",
        "Version": number(tier["number"]),
        "Version id": tier["version"],
        "Prompt hash": tier["prompt_hash"] or "–",
    }


def _design(design: Document) -> dict[str, str]:
    low, high = (percent(chance, 2) for chance in design["inclusion_probability"])
    return {
        "Sample": STAGES[design["purpose"]],
        "Items": number(design["items"]),
        "Drawn from": f"{design['frame'].capitalize()} ({design['frame_size']:,})",
        "Each item's chance": low if low == high else f"{low} to {high}",
        "Unanswered": number(design["unanswered"]),
    }


def _look(look: Document) -> dict[str, str]:
    return {
        "Look": number(look["look"]),
        "Contract": KINDS[look["kind"]].title,
        "Level": "–" if look["alpha"] is None else f"{look['alpha']:.3g}",
        "Target": percent(look["terms"].get("error"), 2),
        "Version ids": ", ".join(look["versions"]),
        "Outcome": OUTCOMES.get(look["outcome"], look["outcome"].capitalize()),
    }


def _reveal(reveal: Document) -> dict[str, str]:
    when = reveal["first"][:19].replace("T", " ")
    return {
        "By": reveal["via"],
        "Through": reveal["channel"],
        "Times": number(reveal["times"]),
        "First (UTC)": when,
    }


def _record(whole: Document) -> list[tuple[str, str]]:
    calls, budgets = whole["model_calls"], whole["budgets"]
    unpriced = sum(each["unpriced_calls"] for each in calls["by_source"].values())
    apart = ", apart from streams" * bool(whole.get("streams"))
    facts = [
        (f"Labels given by people on request{apart}", number(budgets["human_labels_given"])),
        ("Model calls", number(calls["n"])),
        ("Their cost", cost(calls["cost_usd"], unpriced) if calls["n"] else ""),
        ("SHA-256 of the items", whole["dataset_hash"]),
        ("SHA-256 of the call log", whole["call_log_digest"]),
    ]
    return [(name, value) for name, value in facts if value]


def _markdown(block: Block) -> str:
    match block:
        case {"table": {"title": title, "note": note, "columns": columns, "rows": rows}}:
            lines = [
                f"| {' | '.join(map(escaped, cells))} |" for cells in (columns, ["---"] * len(columns), *rows)
            ]
            return f"**{title}.** {note}".strip() + "\n\n" + "\n".join(lines)
        case {"facts": facts}:
            return "\n".join(f"- **{name}:** {escaped(value)}" for name, value in facts)
        case {"points": points}:
            return "\n".join(f"- {escaped(point)}" for point in points)
        case {"quote": quote}:
            return f"> {escaped(quote)}"
        case {"text": text}:
            return f"**{block['lead']}** {escaped(text)}" if "lead" in block else escaped(text)
    ((heading, title),) = block.items()
    return f"{'#' * int(heading[1])} {escaped(title)}"


def certificate_file(project: Project, document: dict[str, Any], form: str) -> HttpResponse:
    if form not in FORMATS:
        raise Http404(f"A certificate comes as {', '.join(FORMATS)}.")
    return HttpResponse(
        render(document, form),
        content_type=f"{FORMATS[form]}; charset=utf-8",
        headers={
            "Content-Disposition": content_disposition_header(True, f"{project.slug}-certificate.{form}")
        },
    )
