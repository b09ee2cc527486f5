"""A selective-risk result in sentences, tables and a chart."""

from certification.kinds.base import Chart, Record, Result, Terms, chart
from certification.words import Table, count, number, percent, table
from projects import charts as plots
from projects.schemes import Question

BY_LIMIT = "The unsampled errors in a prefix of the order were bounded by an exact hypergeometric test"
BY_CHAIN = (
    "The errors in ever longer prefixes of the order were bounded by a fixed sequence of exact, randomised "
    "hypergeometric tests (Learn-then-Test)"
)


def what_is_wrong(question: Question, distance: float) -> str:
    if question.shape == "spans":
        return f"An item is wrong when the F1 of its spans against people's is under {1 - distance:g}."
    if distance and question.shape == "number":
        return (
            f"A number is wrong when it is off by more than {percent(distance, 2)} of its range or, where it has "
            "none, of the larger of the two numbers."
        )
    if distance:
        return f"A label is wrong when it is more than {distance:g} from people's, on a scale of 0 to 1."
    return ""


def _bound(terms: Terms) -> str:
    within = " within each predicted label" if terms["per_class"] else ""
    of_dataset = "wrong machine labels are at most {} of all delivered labels" + within
    if terms["scope"] == "dataset":
        return of_dataset.format(percent(terms["error"], 2))
    also = f", and {of_dataset.format(percent(terms['dataset_error'], 2))}" if terms["dataset_error"] else ""
    return f"at most {percent(terms['error'], 2)} of the accepted machine labels are wrong{within}{also}"


def promise(question: Question, terms: Terms) -> str:
    sentence = f"With {percent(terms['confidence'], 2)} confidence, {_bound(terms)}."
    return f"{sentence} {what_is_wrong(question, terms['distance'])}".strip()


def statement(record: Record, result: Result, passed: bool) -> str:
    if not passed:
        unsettled = result["unsettled"]
        errors = f"{result['sample_errors'] - unsettled:,} of its {count(len(record.answers), 'item')}"
        more = f", and {unsettled:,} without a settled answer counted as errors too" if unsettled else ""
        return f"Look {record.number} accepted nothing: the machine was wrong on {errors}{more}."
    kept = (
        f"{count(result['accepted'], 'machine label')} accepted, {percent(result['coverage'])} of the items."
    )
    return f"{kept} {_kept_promise(record, result)}"


def _kept_promise(record: Record, result: Result) -> str:
    least = result["counts_on"]
    given = f" That counts on at least {count(least, 'delivered label')}, people's included." if least else ""
    return promise(record.question, record.terms) + given


def methods(record: Record, result: Result) -> str:
    seen, sampled = (sum(test[key] for test in result["tests"]) for key in ("x", "n"))
    bounded = BY_CHAIN if any(test["lot"] for test in result["tests"]) else BY_LIMIT
    return (
        f"Blind labels on {count(result['n_dev'], 'development item')} were used to order the remaining items by "
        f"estimated risk of error and to fix a pool of {result['pool']:,} items, a sample size and a test. A separate "
        f"random sample of {count(len(record.answers), 'item')} was then drawn from the pool and labelled blind "
        f"by {count(len(record.people), 'person', 'people')}, "
        f"with skipped or tied items ({result['unsettled']:,}) counted as errors. {bounded} "
        f"at level {record.alpha:.3g} (look {record.number}; look k spends "
        f"6/(π²k²) of the error budget). In the prefix that passed, the model's label differed from the human label "
        f"on {seen:,} of {count(sampled, 'sampled item')}, and its {count(result['accepted'], 'unsampled label')} "
        f"were accepted. {_kept_promise(record, result)}"
    )


def tables(result: Result) -> list[Table]:
    tests = [
        {
            "Predicted label": test["label"] or "All",
            "Items that pass": number(test["k"]),
            "Sampled": number(test["n"]),
            "Found wrong": number(test["x"]),
            "Bound on the other errors": number(test["bound"]),
            "Errors allowed": number(test["allowed"]),
        }
        for test in result.get("tests", ())
    ]
    thresholds = [
        {
            "Labeller": source,
            "Predicted label": "All" if label == "*" else label,
            "Lowest confidence": number(least, 4),
        }
        for source, by_label in sorted(result.get("acceptance", {}).items())
        for label, least in sorted(by_label.items())
    ]
    return [
        *table(
            "The test",
            "Items pass, from the safest on, for as long as the bound on the errors among the unsampled ones is "
            "within the number allowed.",
            tests,
        ),
        *table(
            "What was accepted",
            "A summary of the accepted items, not a rule for new ones: items with equal confidence are ordered by lot.",
            thresholds,
        ),
    ]


def charts(terms: Terms, result: Result) -> list[Chart]:
    curve = result.get("risk_coverage")
    if not curve:
        return []
    traces = [
        plots.band(f"{percent(curve['level'])} band", curve["coverage"], curve["lo"], curve["hi"]),
        plots.line("Likely error", curve["coverage"], curve["risk"]),
    ]
    shapes = [plots.level(terms["error"], "Target")] if terms["scope"] == "accepted" else []
    if result.get("accepted") and result["unlabelled"]:
        edge = min(1, result["accepted"] / result["unlabelled"])
        traces.append(
            plots.line("Accepted up to here", [edge, edge], [0, max(curve["hi"])], colour=plots.GOOD)
        )
    figure = plots.figure(
        traces,
        xaxis=plots.axis("Share of the unlabelled items kept, safest first", percent=True),
        yaxis=plots.axis("Wrong among those kept", percent=True, rangemode="tozero"),
        shapes=shapes,
    )
    note = (
        f"The more labels are kept, the more of them are wrong. This is a forecast from {curve['n']:,} blind labels; "
        "only a look can certify."
    )
    return [chart("Risk and coverage", note, figure)]
