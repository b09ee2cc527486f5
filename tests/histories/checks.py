"""What must be so after every step. To add a check, write a function of `Published` under `@check`.

None of them fails by chance. How often intervals miss and promises break is for `benchmarks/histories.py` to count.
"""

import json
import re
from collections import Counter

from annotation.models import Answer, ExcludedAnswer
from certification.bundle.writing import count_key
from certification.kinds import KINDS
from certification.models import Certificate
from certification.status import UNREAD
from tests.histories.corpus import MEANINGS
from tests.histories.outcomes import QUESTIONS, outcomes
from tests.histories.published import potato_label, words
from tests.histories.world import SAMPLES

QUICK, COSTLY = [], []
BADGES = {"met": "Met", "stale": "Stale", "violated": "Violated", "infeasible": "Infeasible"}
CLAIMS = ("status", "population", "accepted", "coverage", "estimates", "certificate_id")


def check(function):
    QUICK.append(function)


def costly_check(function):
    """One that reads pages, commands or the bundle. A long run makes it less often."""
    COSTLY.append(function)


def same(found, wanted):
    """The long run has no pytest to show what differs."""
    assert found == wanted, f"{found!r:.2000}\nis not\n{wanted!r:.2000}"


def cohorts(seen, *phases):
    for standing in seen.contracts.values():
        yield from ((standing, each) for each in standing["cohorts"] if not phases or each["phase"] in phases)


def covered(standing):
    """The number of items that a contract speaks of. `accidents.py` checks those that it leaves out."""
    return standing["population"]["items"] - standing["population"].get("withdrawn", 0)


def certificate_of(cohort):
    return Certificate.objects.get(digest__startswith=cohort["certificate_id"])


# The engine keeps up


@check
def no_job_has_failed_or_is_left_over(seen):
    same(list(seen.world.project.jobs.exclude(status="done").values_list("kind", "status", "message")), [])


@check
def the_engine_has_read_every_change(seen):
    same(seen.contracts.keys(), seen.world.contracts.keys())
    for standing, cohort in cohorts(seen):
        assert cohort["reason"] != UNREAD and "not started" not in cohort["statement"], standing["headline"]
    if seen.contracts:
        same(
            seen.status["budgets"]["human_labels_waiting"],
            seen.world.waiting().exclude(purpose="stream").count(),
        )


@check
def an_open_sample_has_requests_to_answer(seen):
    for standing, cohort in cohorts(seen):
        if sample := cohort["sample"]:
            assert seen.world.waiting([*SAMPLES, "control"]).exists(), (standing["headline"], sample)


# Each figure covers the population that it names


@check
def every_figure_is_about_the_whole_project(seen):
    items = len(seen.world.items)
    for standing in seen.contracts.values():
        same([standing["population"][key] for key in ("start", "stop", "items")], [0, items, items])
        spans = [cohort["population"] for cohort in standing["cohorts"]]
        same([place for span in spans for place in range(span["start"], span["stop"])], list(range(items)))
        for found in (standing["estimates"] or {}).values():
            assert found["N"] == covered(standing), standing["headline"]
        if standing["status"] == "met":
            since = standing["population"].get("since", 0)
            named = f"the project's {covered(standing) - since:,} items"
            assert (
                named + f" and the {since:,} withdrawn or replaced since" * bool(since)
                in standing["headline"]
            )
            assert {each["phase"] for each in standing["cohorts"]} <= {"finished", "deferred", "infeasible"}


@check
def an_interval_allows_for_the_items_that_had_no_chance_of_being_sampled(seen):
    """Each sampled item stands for one over its chance, and together they stand for all that could be drawn."""
    for standing in seen.of_kind("ppi").values():
        if not standing["estimates"] or (found := standing["estimates"]["yes"])["lo"] is None:
            continue
        draws = [
            certificate_of(each).look.draw for each in standing["cohorts"] if each["phase"] == "finished"
        ]
        unseen = covered(standing) - round(sum((1 / draw.arrays["probabilities"]).sum() for draw in draws))
        unseen += sum(each["withdrawn_since"] for each in standing["cohorts"] if each["phase"] == "finished")
        assert standing["left_out"] == unseen, standing["headline"]
        assert found["hi"] - found["lo"] >= unseen / covered(standing) - 1e-9, standing["headline"]


@check
def a_question_is_answered_only_for_every_item_and_allows_for_those_with_no_chance(seen):
    for standing in (each for kind in QUESTIONS for each in seen.of_kind(kind).values()):
        answered, items = "used" in standing, list(seen.world.items.values())
        spans = ((each, each["population"]) for each in standing["cohorts"])
        parts = [each for each, span in spans if span["stop"] - span["start"] > span.get("withdrawn", 0)]
        same(answered, {each["phase"] for each in parts} == {"finished"})
        assert answered or standing["status"] != "met"
        if not answered:
            continue
        draws = [certificate_of(each).look.draw for each in parts]
        items = [
            items[draw.start + place]
            for draw in draws
            for place, gone in enumerate(
                draw.look.arrays.get("withdrawn", [False] * len(draw.arrays["frame"]))
            )
            if not gone
        ]
        live = {item.id for item in seen.world.live}
        left = [item for item in items if item.id in live or standing["kind"] == "regression"]
        same((standing["covered"], standing["used"], covered(standing)), (len(left),) * 3)
        reached = round(sum((1 / draw.arrays["probabilities"]).sum() for draw in draws))
        same(standing["left_out"], len(items) - reached)
        for group in standing.get("groups", ()):
            same(group["N"], sum(item.fields["outlet"] == group["name"] for item in left))
        if (found := standing.get("difference")) and found["lo"] is not None:
            assert found["hi"] - found["lo"] >= standing["left_out"] / len(items), standing["headline"]
            same("not yet known" in standing["headline"], found["verdict"] == "unknown")
            assert (found["verdict"] in ("higher", "lower", "better")) <= (found["lo"] * found["hi"] > 0)


@check
def no_figure_is_further_from_the_truth_than_chance_explains(seen):
    same([each.told for each in outcomes(seen) if each.far_off], [])


@check
def counts_are_those_of_the_exported_rows(seen):
    for name, scheme in seen.status["schemes"].items() if seen.contracts else ():
        streamed = {key: f"auto:{status}" for key, (status, _) in seen.streamed.items()}
        rows = (row for row in seen.rows if row["schema"] == name)
        same(scheme["delivered"], Counter(streamed.get((row["id"], name), count_key(row)) for row in rows))
    for standing in seen.of_kind("selective_risk").values():
        kept = Counter(
            row["contract_version"] for row in seen.rows_of(standing) if count_key(row) == "auto:accepted"
        )
        finished = [each for each in standing["cohorts"] if each["phase"] == "finished"]
        same(kept, Counter({each["certificate_id"]: each["accepted"] for each in finished}))
        same(standing["accepted"], kept.total())
        if finished:
            same(standing["coverage"], kept.total() / len(seen.world.live))
            assert re.search(rf"\b{kept.total():,} machine labels? accepted", standing["headline"])


@check
def only_a_contract_delivers_machine_labels(seen):
    kept = {standing["schema"] for standing in seen.of_kind("selective_risk").values()}
    assert {row["schema"] for row in seen.rows if row["label_origin"] == "auto" and row["label"]} <= kept


# Evidence


@check
def people_are_asked_only_what_is_needed(seen):
    same([(page.item, page.needless) for page in seen.world.served if page.needless], [])


@check
def evidence_is_blind_and_of_the_present_meaning(seen):
    for standing, cohort in cohorts(seen, "finished", "completing"):
        scheme, ids = (
            standing["schema"],
            [answer[0] for item in certificate_of(cohort).answers for answer in item],
        )
        for version, visibility in set(
            Answer.objects.filter(pk__in=ids).values_list("codebook_version", "visibility")
        ):
            same((seen.world.meanings[scheme, version], visibility), (seen.world.meaning[scheme], "blind"))


@check
def an_audit_counts_as_wrong_only_what_somebody_contradicted(seen):
    for standing, cohort in cohorts(seen):
        audit = (cohort["audit"] or {}).get("result")
        if cohort["phase"] == "violated":
            assert audit and audit["breached"] and audit["wrong"], standing["headline"]
        if not audit:
            continue
        contradicted = 0
        for draw in certificate_of(cohort).audits.exclude(answers=None):
            guessed = dict(zip(draw.arrays["items"].tolist(), draw.machine, strict=True))
            blind = {"scheme__name": standing["schema"], "item__in": guessed, "visibility": "blind"}
            given = [
                *Answer.objects.filter(**blind).values_list("item", "stored"),
                *ExcludedAnswer.objects.filter(**blind, rejection=None).values_list("item", "stored"),
            ]
            contradicted += len({item for item, stored in given if stored != guessed[item]})
        assert audit["wrong"] <= contradicted, (standing["headline"], audit)


@check
def a_change_that_touches_no_promise_withdraws_nothing(seen):
    harmless = (
        "correct_a_tooltip",
        "import_items",
        "estimate_shares",
        "estimate_by_group",
        "compare_groups",
        "fit_a_regression",
        "add_a_person",
        "remove_a_person",
        "erase_a_person",
        "export",
    )
    for name, before in seen.before.items() if seen.action in harmless else ():
        then, now = (
            {cohort["certificate_id"] for cohort in standing["cohorts"] if cohort["phase"] == "finished"}
            for standing in (before, seen.contracts[name])
        )
        assert then <= now, (before["headline"], seen.contracts[name]["headline"])


# Every surface says the same


def is_ready(standing):
    """An estimate is never called met, which could be read as good news."""
    return standing["status"] == "met" and KINDS[standing["kind"]].pools


@costly_check
def the_pages_agree_with_the_api(seen):
    cards = seen.page("contracts").split('<section class="card">')
    for name, standing in seen.contracts.items():
        address = f"contracts/{seen.world.contracts[name]['id']}"
        [card] = [each for each in cards if f'{address}"' in each]
        page = seen.page(address).partition('id="standing"')[2].partition("</section>")[0]
        for html in (card, page):
            badge = re.search(r'class="badge \w*">([^<]+)', html)[1]
            assert (
                badge == ("Ready" if is_ready(standing) else BADGES[standing["status"]])
                if standing["status"] in BADGES
                else badge not in BADGES.values()
            )
            assert standing["headline"] in words(html)
            assert standing["next_step"].replace("`", "") in words(html)
        assert all(note in words(page) for note in standing["notes"])


@costly_check
def the_command_agrees_with_the_api(seen):
    for name, standing in seen.contracts.items():
        word = "ready" if is_ready(standing) else standing["status"]
        assert f"{name}: {word}. {standing['headline']}\n" in seen.command, (
            standing["headline"],
            seen.command,
        )
        assert f"Next: {standing['next_step']}\n" in seen.command


@costly_check
def the_certificate_and_the_bundle_agree_with_the_api(seen):
    for document in (seen.certificate, json.loads((seen.bundle / "certificate.json").read_text())):
        same(
            (document["certificate_id"], document["items"]),
            (seen.certificate["certificate_id"], len(seen.world.items)),
        )
        for name, standing in seen.contracts.items():
            scheme = document["schemes"][standing["schema"]]
            for key in CLAIMS:
                same(scheme["contracts"][name][key], standing[key])
            same(scheme["contracts"][name]["headline"], standing["statement"])
            assert standing["headline"].partition(" Nobody may take ")[0] == standing["statement"]
            for key in ("groups", "difference", "coefficients"):
                same(scheme["contracts"][name].get(key), standing.get(key))
            same(scheme["delivered"], seen.status["schemes"][standing["schema"]]["delivered"])
    for line, row in zip(seen.lines("labels.jsonl"), seen.rows, strict=True):
        if streamed := seen.streamed.get((row["id"], row["schema"])):
            same((line["status"], line["label"] or line["withheld_label"]), streamed)
        else:
            same(line, row)


@costly_check
def only_a_met_contract_has_a_methods_paragraph_and_it_gives_the_same_figure(seen):
    for name, standing in seen.contracts.items():
        part = re.split(r"\n###? ", seen.markdown.partition(f"### Contract: {name}\n")[2])[0]
        assert standing["statement"] in part
        paragraphs = re.findall(r"^> (.*)", part, re.MULTILINE)
        assert len(paragraphs) == (standing["status"] == "met")
        for paragraph in paragraphs:
            assert (
                standing["statement"] in paragraph and f"corpus of {covered(standing):,} items" in paragraph
            )
            assert f"(Certificate {seen.certificate['certificate_id']}.)" in paragraph


@costly_check
def the_bundle_gives_the_present_wording_and_no_evidence_of_another(seen):
    world = seen.world
    for name, scheme in seen.certificate["schemes"].items():
        for cohort in (each for contract in scheme["contracts"].values() for each in contract["cohorts"]):
            if cohort["phase"] == "finished":
                same(
                    {each["wording"]["description"] for each in cohort["codebook"]},
                    {MEANINGS[world.meaning[name]]},
                )
    for row in seen.lines("answers.jsonl"):
        if row["evidence"]:
            assert world.meanings[row["schema"], row["codebook_version"]] == world.meaning[row["schema"]], row


@costly_check
def the_bundle_verifies_with_the_id_to_cite(seen):
    cited = re.search(r"Certificate (\w+), for .* Cite this id", seen.markdown)
    assert cited or not any(cohorts(seen, "finished"))
    potato_label("verify", seen.bundle, *(["--id", cited[1]] if cited else []))


@check
def what_a_script_downloads_verifies_and_has_the_same_labels(seen):
    if seen.action == "export":
        folder, cited = seen.world.folder, seen.certificate["certificate_id"]
        potato_label(
            "verify",
            folder / "bundle.zip",
            "--items",
            folder / "items.jsonl",
            *(["--id", cited] if cited else []),
        )
        items = map(json.loads, (folder / "export.jsonl").read_text().splitlines())
        exported = {(item["id"], scheme): label for item in items for scheme, label in item["labels"].items()}
        labels = {
            (row["id"], row["schema"]): row["label"] for row in seen.rows if row["id"] not in seen.world.gone
        }
        same(exported, labels | {key: label for key, (_, label) in seen.streamed.items()})
