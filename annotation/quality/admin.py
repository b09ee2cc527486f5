from annotation.quality.grading import regrade
from annotation.quality.options import GoldQuestions
from projects.preferences.panels import Panel, offer

offer(
    Panel(
        GoldQuestions,
        "Gold questions",
        "How often annotators meet an item whose answer you know, and whether they must qualify first.",
        order=45,
        options={
            "share": ("Chance of one before each item", "From 0 to 1. Choose the questions under Items."),
            "qualifying_items": (
                "Questions in the qualifying round",
                "Annotators get no other work until they pass. 0: no round.",
            ),
            "pass_mark": ("Pass mark", "The share to get right, from 0 to 1."),
            "tolerance": (
                "Tolerance",
                "How far from the right answer still counts, from 0 to 1: 0.25 is one step on a five-point scale, "
                "or a span F1 of 0.75. Empty: exact, and numbers within 5%.",
            ),
        },
        then=lambda project, before, after: (
            regrade.nudge(project) if after.tolerance != before.tolerance else None
        ),
    )
)
