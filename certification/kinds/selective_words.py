"""A selective-risk result in sentences, tables and a chart."""

from certification.figures import Figure, Result, Terms, Tested
from certification.kinds.base import Chart, Issued, chart, labelled_by
from certification.words import Table, count, number, percent, table, with_and
from projects import charts as plots
from projects.schemes import Question

BY_LIMIT = "The unsampled errors in a prefix of the order were bounded by an exact hypergeometric test"
BY_STAGES = (
    "The sample grew in stages that were fixed beforehand, and passed at stage {taken} of {of}. The unsampled errors "
    "were bounded by an exact group-sequential hypergeometric test"
)
BY_CHAIN = (
    "The errors in ever longer prefixes of the order were bounded by a fixed sequence of exact, randomised "
    "hypergeometric tests (Learn-then-Test)"
)


def _bound(terms: Terms) -> str:
    within = " within each predicted label" if terms["per_class"] else ""
    of_dataset = "wrong machine labels are at most {} of all delivered labels" + within
    if terms["scope"] == "dataset":
        return of_dataset.format(percent(terms["error"], 2))
    also = f", and {of_dataset.format(percent(terms['dataset_error'], 2))}" if terms["dataset_error"] else ""
    return f"at most {percent(terms['error'], 2)} of the accepted machine labels are wrong{within}{also}"


def promise(question: Question, terms: Terms) -> str:
    sentence = f"With {percent(terms['confidence'], 2)} confidence, {_bound(terms)}."
    hidden = "A label is also wrong where people would not be asked this question."
    wrong = [question.what_is_wrong(terms["distance"]), hidden * bool(question.options.display_logic)]
    return " ".join(filter(None, [sentence, *wrong]))


def statement(tested: Tested) -> str:
    result = tested.result
    if tested.passed:
        return (
            f"Look {tested.look} accepted {count(result['accepted'], 'machine label')}.{_corrected([result])}"
        )
    unsettled, hidden = result["unsettled"], result["not_asked"]
    found = [
        f"the machine was wrong on {result['sample_errors'] - unsettled - hidden:,} of its {count(tested.n, 'item')}"
    ]
    found += [f"it labelled {hidden:,} of which people were not asked this question"] * bool(hidden)
    found += [f"{unsettled:,} without a settled answer counted against it too"] * bool(unsettled)
    return f"Look {tested.look} accepted nothing: {', and '.join(found)}. That did not prove the promise."


def overall(question: Question, figure: Figure) -> str:
    share, tests = percent(figure.accepted / (figure.population.size or 1)), len(figure.finished)
    kept = f"{count(figure.accepted, 'machine label')} accepted, {share} of {figure.population}."
    corrected = _corrected([part.tested.result for part in figure.finished if part.tested], figure.accepted)
    if tests == 1:
        return f"{kept} {promise(question, figure.terms)}{corrected}"
    joint = 1 - sum(1 - part.tested.terms["confidence"] for part in figure.finished if part.tested)
    together = f", and is at least {percent(joint, 2)} for all of them together" if joint > 0 else ""
    return (
        f"{kept} They come from {tests:,} tests of different items. {promise(question, figure.terms)} "
        f"That confidence holds for each test's items alone{together}.{corrected}"
    )


def _corrected(results: list[Result], delivered: int | None = None) -> str:
    """A sentence, after a space, where any of these looks accepted a corrected labeller's labels."""
    own = [(each["corrector"], each["accepted_by_source"]) for each in results if "corrector" in each]
    corrected = sum(accepted[source] for corrector, accepted in own for source in corrector["sources"])
    if not corrected:
        return ""
    changed, passed = sum(each["changed"] for each, _ in own), sum(each["accepted"] for each in results)
    gone = 0 if delivered is None else passed - delivered
    since = f" Of those that passed, {gone:,} gave way to people's answers or were taken out." * (gone > 0)
    which = "all" if corrected == passed else f"{corrected:,} of the"
    return (
        f" A corrector, fitted to people's labels, went over {which} {count(passed, 'label')} that passed. "
        f"It changed {f'{changed:,}' if changed else 'none'} of the model's answers.{since}"
    )


def _how_corrected(result: Result) -> str:
    if not (own := result.get("corrector")):
        return ""
    reads = with_and(["the model's answers", *(f"the texts' {each}" for each in own["reads"])])
    return (
        f"The labels of {with_and(own['sources'])} were corrected by a logistic regression of the development labels "
        f"on {reads}, which was chosen by leave-one-out cross-validation and frozen before the sample was drawn. "
    )


def method(tested: Tested, issued: Issued) -> str:
    result = tested.result
    seen, sampled = (sum(test[key] for test in result["tests"]) for key in ("x", "n"))
    unsettled, borrowed = result["unsettled_where_accepted"], result["borrowed"]
    bounded = BY_CHAIN if any(test["lot"] for test in result["tests"]) else BY_LIMIT
    bounded, passed = (
        (BY_STAGES.format(**result["stages"]), "pool") if "stages" in result else (bounded, "prefix")
    )
    elsewhere = f", {borrowed:,} of them from other parts of the corpus," if borrowed else ""
    whose = "corrected" if "corrector" in result else "model's"
    unknown = (
        f" Another {unsettled:,} were skipped or tied, and counted against the model." if unsettled else ""
    )
    return (
        f"People were asked for blind labels on {count(result['n_dev'], 'development item')}{elsewhere} to order the "
        f"remaining items by estimated risk of error and to fix a pool of {result['pool']:,} items, "
        "a sample size and a test. "
        f"{_how_corrected(result)}"
        f"A separate random sample of {count(tested.n, 'item')} was then drawn from the pool and "
        f"{labelled_by(issued)}. {bounded} at level {tested.alpha:.3g} (look {tested.look}; look k spends "
        f"6/(π²k²) of the error budget). In the {passed} that passed, the {whose} label differed from the human label "
        f"on {seen - unsettled:,} of {count(sampled, 'sampled item')}.{unknown} The {passed}'s "
        f"{count(result['accepted'], 'unsampled label')} were accepted."
    )


def meaning_of_confidence(figure: Figure) -> str:
    confidence = figure.terms["confidence"]
    return (
        f"The {percent(confidence, 2)} confidence is a property of the random draws: had the promise been false, "
        f"tests such as these would have passed with a chance of at most {percent(1 - confidence, 2)}, however many "
        "were tried. It is not the chance that this certificate is true."
    )


def tables(result: Result) -> list[Table]:
    tests = [
        {
            "Predicted label": test["label"] or "All",
            "Items that pass": number(test["k"]),
            "Sampled": number(test["n"]),
            "Wrong or unsettled": number(test["x"]),
            "Bound on the other errors": number(test["bound"]),
            "Errors allowed": number(test["allowed"]),
        }
        for test in result.get("tests", ())
    ]
    corrected = result.get("corrector", {}).get("sources", ())
    thresholds = [
        {
            "Labeller": f"{source}, corrected" if source in corrected else source,
            "Predicted label": "All" if label == "*" else label,
            "Lowest confidence": number(least, 4),
        }
        for source, by_label in sorted(result.get("acceptance", {}).items())
        for label, least in sorted(by_label.items())
    ]
    compared = [
        {
            "Labeller": each["source"],
            "Development labels": number(each["n"]),
            "Its own errors": number(each["model_errors"]),
            "Errors once corrected": number(each["corrected_errors"]),
            "Labels tested": "Corrected" if each["wins"] else "Its own",
        }
        for each in result.get("corrector", {}).get("comparisons", ())
    ]
    return [
        *table(
            "The correction",
            "Each development label was left out in turn. They need not be a random sample, so these "
            "counts are no error rates. The order of the labels counts too in the choice.",
            compared,
        ),
        *table(
            "The test",
            "The sample grows in stages until the bound on the errors among the unsampled items is within the "
            "number allowed."
            if "stages" in result
            else "Items pass, from the safest on, for as long as the bound on the errors among the unsampled ones is "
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
        f"The more labels are kept, the more of them are wrong. This is a forecast from {curve['n']:,} items "
        "that people were asked to label blind; only a look can certify."
    )
    return [chart("Risk and coverage", note, figure)]
