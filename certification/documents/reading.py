"""A project's certificate in plain words: as blocks, and from those as Markdown or a page of its own."""

import json
from collections.abc import Iterator, Mapping
from itertools import compress
from typing import Any

from django.template.loader import render_to_string

from annotation.export.card import escaped
from certification.kinds import KINDS, title_of
from certification.models import Status
from certification.words import count, estimate, number, percent, table

Block = dict[str, Any]
Document = Mapping[str, Any]
FORMATS = {"md": "text/markdown", "html": "text/html", "json": "application/json"}
DELIVERED = {
    "auto:accepted": "Machine labels, certified",
    "auto:accepted_uncertified": "Machine labels, uncertified",
    "human:accepted": "Labelled by people",
    "adjudicated:accepted": "Decided by a reviewer",
    "auto:pending_recert": "Machine labels withheld until a new look",
    "auto:revoked": "Machine labels revoked",
    "none:pending": "No label yet",
}
TONES: dict[str, str] = {Status.MET: "good", Status.VIOLATED: "bad", Status.INSUFFICIENT: "info"}
ONLY_IN_FILES = ("Version id", "Version ids", "Prompt hash")  # columns for checking a bundle against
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
    covers = f"Certificate {whole['certificate_id']}, for {count(whole['items'], 'item')}."
    ids = "This id changes with the project. To cite a result, give the id that it was issued as."
    found = [{"text": f"{covers} Made by {whole['software']}. {ids}"}]
    for name, scheme in sorted(whole["schemes"].items()):
        if scheme["contracts"]:
            found += [{"h2": f"Scheme: {name}"}, *_tables(delivered_table(scheme["delivered"]))]
        for contract_name, contract in sorted(scheme["contracts"].items()):
            found += _contract(contract_name, contract)
    return [*found, {"h2": "Record"}, {"facts": _record(whole)}]


def page_blocks(whole: Document) -> list[Block]:
    return [{"table": _without_ids(each["table"])} if "table" in each else each for each in blocks(whole)]


def _without_ids(shown: Block) -> Block:
    kept = [column not in ONLY_IN_FILES for column in shown["columns"]]
    columns, *rows = (list(compress(cells, kept)) for cells in (shown["columns"], *shown["rows"]))
    return shown | {"columns": columns, "rows": rows}


def badge(kind: str, status: str) -> tuple[str, str]:
    """A status as a word and a tone. What promises nothing never looks like a certificate."""
    if status == Status.MET and not KINDS[kind].certifies:
        return "Uncertified" if KINDS[kind].accepts else "Forecast", "warn"
    return Status(status).label, TONES.get(status, "warn")


def delivered_table(counts: Mapping[str, int]) -> list[Block]:
    total = sum(counts.values()) or 1
    rows = [
        {"Items": words, "Number": number(counts[key]), "Share": percent(counts[key] / total)}
        for key, words in DELIVERED.items()
        if counts.get(key)
    ]
    return table("Labels", "", rows)


def audit_sentence(audit: Mapping[str, Any]) -> str:
    target = percent(audit["target"])
    verdict = (
        f"That is shown to be over the {target} allowed."
        if audit["breached"]
        else f"That is shown to be within the {target} allowed."
        if audit["confirmed"]
        else f"That does not contradict the {target} allowed."
    )
    found = f"{audit['wrong']:,} of {count(audit['error']['n'], 'audited label')} wrong"
    return f"The audit has found {found}: {estimate(audit['error'], 'percent')}. {verdict}"


def _tables(tables: list[Block]) -> list[Block]:
    return [{"table": each} for each in tables]


def _contract(name: str, contract: Document) -> Iterator[Block]:
    yield {"h3": f"Contract: {title_of(name, contract['kind'])}"}
    if not contract["batches"]:
        yield {"text": f"Not certified. {contract['statement']}"}
    for batch in contract["batches"]:
        if len(contract["batches"]) > 1:
            yield {"h4": f"Items {batch['batch']['start'] + 1:,} to {batch['batch']['stop']:,}"}
        issued = batch["certificate"]
        word, tone = badge(contract["kind"], batch["status"])
        yield {"text": batch["statement"], "lead": f"{word}.", "tone": tone}
        if issued is None:
            yield {"text": f"Nothing is certified. The contract asks: {contract['promise']}"}
            continue
        if issued["warning"]:
            yield {"text": issued["warning"], "lead": "Warning.", "tone": "warn"}
        if issued["statement"] != batch["statement"]:
            yield {"text": f"What follows is no longer in force. It said: {issued['statement']}"}
        if batch["audit"]:
            yield {"text": audit_sentence(batch["audit"])}
        yield from _issued(issued, batch)


def _issued(issued: Document, batch: Document) -> Iterator[Block]:
    yield {"facts": _facts(issued, batch)}
    yield from _tables(KINDS[issued["kind"]].tables(issued["result"]))
    yield from _tables(table("Labellers", "", [_tier(each) for each in issued["cascade"]]))
    note = "The server drew each at random, and people labelled it with no answer in view."
    yield from _tables(table("Samples", note, [_design(each) for each in issued["sampling_designs"]]))
    note = "Every look that is counted with this one is listed, whatever its contract, labeller or target."
    yield from _tables(table("Earlier looks", note, [_look(each) for each in issued["earlier_looks"]]))
    note = "A command or a project key read the answers while the look was open. We cannot tell who saw them."
    yield from _tables(
        table("Exports during the look", note, [_reveal(each) for each in issued["host_reveals"]])
    )
    yield {"h4": "What this does not promise"}
    yield {"points": issued["not_promised"]}
    yield {"h4": "For a methods section"}
    yield {"quote": f"{issued['methods']} (Certificate {batch['certificate_id']}.)"}


def _facts(issued: Document, batch: Document) -> list[tuple[str, str]]:
    facts = [("Issued", f"{batch['issued_at'][:10]}, as {batch['certificate_id']}")]
    if issued["certified"]:
        level = "" if issued["alpha"] is None else f", at level {issued['alpha']:.3g}"
        by = f"{count(issued['n_cert'], 'item')}, labelled blind by {count(issued['annotators'], 'person', 'people')}"
        facts += [("Look", f"{issued['look']}{level}"), ("Tested on", by)]
        facts += [("Planned from", count(issued["n_dev"], "other item"))] * bool(issued["n_dev"])
        facts += [("Exports by a command or a project key during the look", "There were none")] * (
            not issued["host_reveals"]
        )
    return facts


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
        "Outcome": look["outcome"].capitalize(),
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
    facts = [
        ("Labels given by people on request", number(budgets["human_labels_given"])),
        ("Model calls", f"{calls['n']:,}, costing ${calls['cost_usd']:,.2f}"),
        ("SHA-256 of the items", whole["dataset_hash"]),
        ("SHA-256 of the call log", whole["call_log_digest"]),
        ("SHA-256 of this certificate", whole["content_sha256"]),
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
