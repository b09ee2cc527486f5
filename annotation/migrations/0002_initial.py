import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("annotation", "0001_initial"),
        ("projects", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Seat",
            fields=[
                (
                    "member",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="seat",
                        serialize=False,
                        to="projects.member",
                    ),
                ),
                ("request_id", models.BigIntegerField(null=True)),
                ("answered", models.PositiveIntegerField(default=0)),
                ("started", models.BooleanField(default=False)),
                ("cursor", models.BigIntegerField(default=0)),
                ("cursor_stamp", models.CharField(blank=True, max_length=100)),
                ("seen_items", models.PositiveIntegerField(default=0)),
                ("seen_answers", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="StoredSuggestion",
            fields=[
                (
                    "item",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="projects.item",
                    ),
                ),
                ("values", models.JSONField()),
            ],
        ),
        migrations.AddField(
            model_name="answer",
            name="item",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="answers", to="projects.item"
            ),
        ),
        migrations.AddField(
            model_name="answer",
            name="member",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.RESTRICT, related_name="answers", to="projects.member"
            ),
        ),
        migrations.AddField(
            model_name="answer",
            name="scheme",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.RESTRICT, related_name="answers", to="projects.scheme"
            ),
        ),
        migrations.AddField(
            model_name="dispute",
            name="item",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="disputes",
                to="projects.item",
            ),
        ),
        migrations.AddField(
            model_name="dispute",
            name="project",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="disputes",
                to="projects.project",
            ),
        ),
        migrations.AddField(
            model_name="dispute",
            name="scheme",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="disputes",
                to="projects.scheme",
            ),
        ),
        migrations.AddField(
            model_name="exposure",
            name="item",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="exposures",
                to="projects.item",
            ),
        ),
        migrations.AddField(
            model_name="exposure",
            name="member",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="exposures",
                to="projects.member",
            ),
        ),
        migrations.AddField(
            model_name="exposure",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="exposures", to="projects.project"
            ),
        ),
        migrations.AddField(
            model_name="flag",
            name="item",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="flags", to="projects.item"
            ),
        ),
        migrations.AddField(
            model_name="flag",
            name="member",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.RESTRICT, related_name="+", to="projects.member"
            ),
        ),
        migrations.AddField(
            model_name="flag",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="flags", to="projects.project"
            ),
        ),
        migrations.AddField(
            model_name="report",
            name="scheme",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="reports",
                to="projects.scheme",
            ),
        ),
        migrations.AddField(
            model_name="request",
            name="item",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="requests",
                to="projects.item",
            ),
        ),
        migrations.AddField(
            model_name="request",
            name="member",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="requests",
                to="projects.member",
            ),
        ),
        migrations.AddField(
            model_name="request",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="requests", to="projects.project"
            ),
        ),
        migrations.AddField(
            model_name="answer",
            name="request",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="answers",
                to="annotation.request",
            ),
        ),
        migrations.AddField(
            model_name="seal",
            name="item",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="seals",
                to="projects.item",
            ),
        ),
        migrations.AddField(
            model_name="seal",
            name="project",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="seals",
                to="projects.project",
            ),
        ),
        migrations.CreateModel(
            name="Vacancy",
            fields=[
                (
                    "item",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="projects.item",
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                ("rank", models.BigIntegerField()),
                ("places", models.IntegerField()),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="projects.project",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="dispute",
            index=models.Index(fields=["project", "id"], name="dispute_order"),
        ),
        migrations.AddIndex(
            model_name="dispute",
            index=models.Index(fields=["scheme", "id"], name="dispute_order_in_scheme"),
        ),
        migrations.AddConstraint(
            model_name="dispute",
            constraint=models.UniqueConstraint(fields=("item", "scheme"), name="one_dispute_a_scheme"),
        ),
        migrations.AddIndex(
            model_name="exposure",
            index=models.Index(fields=["item", "member"], name="exposure_of_item"),
        ),
        migrations.AddConstraint(
            model_name="report",
            constraint=models.UniqueConstraint(fields=("scheme", "topic", "part"), name="one_report_a_part"),
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(fields=["project", "status", "priority", "id"], name="request_queue"),
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(fields=["member", "closed_at"], name="request_history"),
        ),
        migrations.AddConstraint(
            model_name="request",
            constraint=models.UniqueConstraint(fields=("item", "member"), name="one_request_a_person"),
        ),
        migrations.AddConstraint(
            model_name="answer",
            constraint=models.UniqueConstraint(
                condition=models.Q(("current", True)), fields=("request", "scheme"), name="one_answer_now"
            ),
        ),
        migrations.AddConstraint(
            model_name="answer",
            constraint=models.UniqueConstraint(
                condition=models.Q(("current", True), ("request", None)),
                fields=("item", "scheme"),
                name="one_decision_now",
            ),
        ),
        migrations.AddConstraint(
            model_name="answer",
            constraint=models.CheckConstraint(
                condition=models.Q(("evidence", False), ("visibility", "blind"), _connector="OR"),
                name="evidence_is_blind",
            ),
        ),
        migrations.AddIndex(
            model_name="seal",
            index=models.Index(fields=["project", "holder"], name="seal_holder"),
        ),
        migrations.AddConstraint(
            model_name="seal",
            constraint=models.UniqueConstraint(fields=("item", "holder"), name="one_seal_a_holder"),
        ),
        migrations.AddIndex(
            model_name="vacancy",
            index=models.Index(fields=["project", "rank"], name="vacancy_order"),
        ),
    ]
