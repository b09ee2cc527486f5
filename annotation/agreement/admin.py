from annotation.agreement.options import AgreementOptions
from annotation.setup.columns import column_field
from projects.preferences.panels import Panel, offer
from projects.reports import expire_all

offer(
    Panel(
        AgreementOptions,
        "Agreement",
        "Compare agreement between groups of items, such as languages.",
        order=44,
        options={
            "split_by": (
                "Split by the column",
                "The Agreement tab then gives figures for each of its values.",
            )
        },
        own_fields=lambda project: {
            "split_by": column_field(project, ["", AgreementOptions.of(project).split_by], required=False)
        },
        then=lambda project, before, after: expire_all(project),
    )
)
