"""Certifies a real model's labels of real reviews, with the raters' majority answering each request.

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
CONFIG = Template("""
annotation_task_name: Reviews
data_files: [reviews.jsonl]
item_properties: {id_key: id, text_key: text}
annotation_schemes:
  - annotation_type: radio
    name: sentiment
    description: Is this review positive or negative?
    labels: [positive, negative]
assignment_strategy: engine
labeling_engine:
  enabled: true
  sources:
    - id: llm
      kind: llm
      endpoint_type: vllm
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
def main(address, model, items, error, keep):
    rows, began = reviews()[-items:], time.monotonic()
    truth = {row["id"]: row["label"] for row in rows}
    with TemporaryDirectory() as scratch, running((keep or Path(scratch)).resolve()) as site:
        texts = (json.dumps({"id": row["id"], "text": row["text"]}) for row in rows)
        (site.folder / "reviews.jsonl").write_text("\n".join(texts))
        config = CONFIG.substitute(model=json.dumps(model), address=json.dumps(address), error=error)
        (site.folder / "config.yaml").write_text(config)
        site.serve("start", "config.yaml")
        study = Study(site, "reviews", "sentiment", truth)
        contracts, bundle = study.label(["majority"], PATIENCE, pause=3), study.export()
        click.echo(site.run("label", "verify", "bundle"))
    report(contracts, bundle, truth)
    click.echo(f"Seconds: {time.monotonic() - began:.0f}")


def report(contracts, bundle, truth):
    for name, contract in contracts.items():
        click.echo(f"{name}: {contract['status']} at look {contract['look']}. {contract['statement']}")
    click.echo(f"Human labels: {len(bundle.answers)} {dict(bundle.purposes)}")
    click.echo(f"Machine labels accepted: {len(bundle.accepted)} of {len(truth)} items")
    if bundle.accepted:
        click.echo(f"Wrong among them: {len(bundle.wrong)} ({len(bundle.wrong) / len(bundle.accepted):.1%})")
    click.echo(f"True share of positive reviews: {list(truth.values()).count('positive') / len(truth):.3f}")


if __name__ == "__main__":
    main()
