"""Certifies a real model's labels of real reviews, with the raters' majority answering each request.

The reviews arrive in three imports, and a tooltip is corrected while the first look is being labelled.
With --lopsided, the question and the order of the labels are ones to which a small model always gives one answer.

python -m benchmarks.real_model http://127.0.0.1:8080/v1 --model SmolLM2-360M-Instruct
"""

import json
import time
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

import click

from tests.shared_data import shared
from tests.site import running
from tests.whole_path import Study

CLASSES = {"1": "negative", "2": "negative", "4": "positive", "5": "positive"}
PATIENCE = 4 * 3600
PLAIN = """description: Is this review positive or negative?
    labels:
      - {name: positive, tooltip: The writer liked the resturant.}
      - {name: negative, tooltip: The writer disliked the restaurant.}"""
LOPSIDED = """description: Did the writer enjoy it?
    labels: [negative, positive]"""
CONFIG = Template("""
annotation_task_name: Reviews
data_files: [reviews.jsonl]
item_properties: {id_key: id, text_key: text}
annotation_schemes:
  - annotation_type: radio
    name: sentiment
    $question
assignment_strategy: engine
labeling_engine:
  enabled: true
  sources:
    - id: llm
      kind: llm
      endpoint_type: $server
      model: $model
      base_url: $address
      confidence: {method: logprob}
  contracts:
    - {id: accuracy, kind: selective_risk, schema: sentiment, error: $error, confidence: 0.9}
    - {id: prevalence, kind: ppi, schema: sentiment, confidence: 0.9}
  budgets:
    human_labels: 400
""")


def reviews():
    rows = map(json.loads, shared("data/reviews/cebab.jsonl").read_bytes().splitlines())
    return [row | {"label": CLASSES[row["label"]]} for row in rows if row["label"] in CLASSES]


@click.command(help=__doc__)
@click.argument("address")
@click.option("--model", required=True, help="The model, as its server names it.")
@click.option(
    "--items", type=click.IntRange(1), default=800, show_default=True, help="Taken from the file's end."
)
@click.option("--error", type=float, default=0.1, show_default=True, help="Choose it before the run.")
@click.option("--keep", type=click.Path(path_type=Path), help="A new folder in which to keep the site.")
@click.option("--server", default="vllm", show_default=True, help="Its endpoint_type, such as ollama.")
@click.option("--one-import", is_flag=True, help="Start with all the reviews.")
@click.option("--lopsided", is_flag=True, help="Take the file's first items, and edit no tooltip.")
def main(address, model, items, error, keep, lopsided, server, one_import):
    rows, began = reviews()[:items] if lopsided else reviews()[-items:], time.monotonic()
    truth = {row["id"]: row["label"] for row in rows}
    with TemporaryDirectory() as scratch, running((keep or Path(scratch)).resolve()) as site:
        parts = (
            [rows] if one_import else [rows[: items // 4], rows[items // 4 : items // 2], rows[items // 2 :]]
        )
        files = [
            site.folder / name for name in ("reviews.jsonl", "second.jsonl", "third.jsonl")[: len(parts)]
        ]
        for file, some in zip(files, parts, strict=True):
            file.write_text("\n".join(json.dumps({"id": row["id"], "text": row["text"]}) for row in some))
        config = CONFIG.substitute(
            model=json.dumps(model),
            address=json.dumps(address),
            server=server,
            error=error,
            question=LOPSIDED if lopsided else PLAIN,
        )
        (site.folder / "config.yaml").write_text(config)
        site.serve("start", "config.yaml")
        study = Study(site, "reviews", "sentiment", truth)
        if not one_import:
            site.run("import", "reviews", files[1])
        if not lopsided:
            correct_a_tooltip_midway(site, study)
        if not one_import:
            study.label(["majority"], PATIENCE, pause=3)
            site.run("import", "reviews", files[2])
        contracts, bundle = study.label(["majority"], PATIENCE, pause=3), study.export()
        with site.api("reviews", site.key("manager", "reviews", "manager")) as manager:
            cited = manager.get("certificate").raise_for_status().json()["certificate_id"]
        given = (part for file in files for part in ("--items", file))
        click.echo(site.run("label", "verify", "bundle", "--id", cited, *given))
    report(contracts, bundle, truth)
    click.echo(f"Seconds: {time.monotonic() - began:.0f}")


def correct_a_tooltip_midway(site, study):
    key = site.key("majority", "reviews")
    with site.api("reviews", site.key("manager", "reviews", "manager")) as manager:
        while True:
            found = study.contracts(manager)["accuracy"]
            if found["status"] != "insufficient" or (found["look"] and found["sample"]["done"]):
                break
            study.answer_all(key, most=10)
            time.sleep(3)
        change = {"action": "describe", "name": "positive", "tooltip": "The writer liked the restaurant."}
        manager.post(
            "schemes/sentiment/labels", json={"changes": [change], "meaning_changed": False}
        ).raise_for_status()
        click.echo(f"Corrected the tooltip. {found['statement']}")


def report(contracts, bundle, truth):
    for name, contract in contracts.items():
        click.echo(f"{name}: {contract['status']}. {contract['statement']}")
        for each in contract["cohorts"]:
            click.echo(
                f"  Up to item {each['population']['stop']}: {each['n_cert']} sampled. {each['statement']}"
            )
    click.echo(f"Human labels: {len(bundle.answers)} {dict(bundle.purposes)}")
    click.echo(f"Machine labels accepted: {len(bundle.accepted)} of {len(truth)} items")
    labelled = {row["id"] for row in bundle.labels if row["label"] is not None}
    click.echo(f"Items with no label: {len(truth.keys() - labelled)}")
    if bundle.accepted:
        click.echo(f"Wrong among them: {len(bundle.wrong)} ({len(bundle.wrong) / len(bundle.accepted):.1%})")
    click.echo(f"True share of positive reviews: {list(truth.values()).count('positive') / len(truth):.3f}")


if __name__ == "__main__":
    main()
