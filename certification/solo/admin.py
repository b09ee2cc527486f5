from certification.solo.options import Solo
from projects.preferences.panels import Panel, offer

offer(
    Panel(
        Solo,
        "Solo mode",
        "When one expert may hand the rest of the items over to a model. A handoff that is under way keeps its terms.",
        order=45,
        options={
            "target": (
                "Agreement target",
                "Such as 0.9. The handoff is offered at it, and then tested against it.",
            ),
            "minimum_compared": (
                "Fewest comparisons in all",
                "Blind or not, beside the fewest blind labels.",
            ),
            "ahead": (
                "Items to label ahead",
                "How far the model works ahead of you. Each new rubric asks again.",
            ),
        },
    )
)
