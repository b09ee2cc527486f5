import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import judging.models.connections


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("projects", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Judge",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("active", models.BooleanField(default=True)),
                ("sample_size", models.PositiveIntegerField(default=1000)),
                ("few_shot", models.BooleanField(default=False)),
                ("max_examples", models.PositiveSmallIntegerField(default=5)),
                ("min_agreement", models.FloatField(default=0.8)),
                ("examples_due", models.BooleanField(default=False)),
                ("split", models.BooleanField(default=False)),
                ("opened", models.JSONField(default=list)),
                ("listings", models.PositiveIntegerField(default=0)),
                ("trouble", models.TextField(blank=True)),
                ("trouble_at", models.DateTimeField(null=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="judges",
                        to="projects.project",
                    ),
                ),
                (
                    "scheme",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="judge",
                        to="projects.scheme",
                    ),
                ),
                (
                    "writing",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="projects.job",
                    ),
                ),
            ],
            options={
                "ordering": ["scheme__position", "id"],
            },
        ),
        migrations.CreateModel(
            name="Version",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("digest", models.CharField(max_length=12)),
                ("kind", models.CharField(max_length=20)),
                ("rubric", models.TextField(blank=True)),
                ("examples", models.JSONField(default=list)),
                ("settings", models.JSONField(default=dict)),
                ("pins", models.JSONField(default=dict)),
                ("provider", models.CharField(blank=True, max_length=30)),
                ("model", models.CharField(blank=True, max_length=200)),
                ("method", models.CharField(max_length=20)),
                ("prompt_hash", models.CharField(blank=True, max_length=16)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("chosen_at", models.DateTimeField(null=True)),
                ("answered", models.PositiveIntegerField(default=0)),
                ("abstained", models.PositiveIntegerField(default=0)),
                ("failed", models.PositiveIntegerField(default=0)),
                ("stamp", models.PositiveBigIntegerField(default=0)),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Connection",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=120)),
                (
                    "provider",
                    models.CharField(choices=judging.models.connections.provider_choices, max_length=30),
                ),
                ("model", models.CharField(blank=True, help_text="As the server names it.", max_length=200)),
                (
                    "base_url",
                    models.CharField(
                        blank=True,
                        help_text="Leave empty for the provider's usual address.",
                        max_length=500,
                        verbose_name="address",
                    ),
                ),
                ("sealed_key", models.TextField(blank=True, editable=False)),
                (
                    "timeout",
                    models.FloatField(
                        default=120,
                        help_text="Seconds to wait for one reply.",
                        validators=[
                            django.core.validators.MinValueValidator(0.01),
                            django.core.validators.MaxValueValidator(3600),
                        ],
                    ),
                ),
                (
                    "concurrency",
                    models.PositiveSmallIntegerField(
                        blank=True,
                        help_text="The most calls that one worker keeps in flight. Leave empty to adapt to the server.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(512),
                        ],
                    ),
                ),
                (
                    "requests_per_minute",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="A limit that all workers share.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "context_tokens",
                    models.PositiveIntegerField(
                        blank=True, help_text="The window to ask Ollama or a decision model for.", null=True
                    ),
                ),
                (
                    "input_price",
                    models.FloatField(
                        blank=True,
                        help_text="US dollars for a million tokens. A budget needs both prices.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000.0),
                        ],
                        verbose_name="input price",
                    ),
                ),
                (
                    "output_price",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000.0),
                        ],
                        verbose_name="output price",
                    ),
                ),
                (
                    "extra_body",
                    models.JSONField(blank=True, default=dict, help_text="Further fields for every request."),
                ),
                ("omit", models.JSONField(blank=True, default=list, editable=False)),
                ("tested_at", models.DateTimeField(editable=False, null=True)),
                ("test_passed", models.BooleanField(default=False, editable=False)),
                ("test_report", models.TextField(blank=True, editable=False)),
                ("closed_until", models.FloatField(default=0, editable=False)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "project",
                    models.ForeignKey(
                        blank=True,
                        help_text="Leave empty to let every project use it.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="connections",
                        to="projects.project",
                    ),
                ),
            ],
            options={
                "verbose_name": "model connection",
                "ordering": ["name", "id"],
            },
        ),
        migrations.CreateModel(
            name="GoldSet",
            fields=[
                (
                    "judge",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="judging.judge",
                    ),
                ),
                ("table", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="Hint",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("basis", models.CharField(max_length=16)),
                ("text", models.TextField(blank=True)),
                (
                    "item",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="projects.item",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Labeller",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("kind", models.CharField(max_length=20)),
                ("settings", models.JSONField(default=dict)),
                ("rubric", models.TextField(blank=True)),
                ("file_name", models.CharField(blank=True, max_length=500)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "connection",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="labellers",
                        to="judging.connection",
                    ),
                ),
                ("only_schemes", models.ManyToManyField(related_name="+", to="projects.scheme")),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="labellers",
                        to="projects.project",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.AddField(
            model_name="judge",
            name="labeller",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="judges", to="judging.labeller"
            ),
        ),
        migrations.CreateModel(
            name="Mark",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("wrong", models.BooleanField(default=False)),
                ("note", models.TextField(blank=True)),
                (
                    "item",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="projects.item"
                    ),
                ),
                (
                    "judge",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="marks",
                        to="judging.judge",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ModelRun",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("calls", models.PositiveBigIntegerField(default=0)),
                ("input_tokens", models.PositiveBigIntegerField(default=0)),
                ("output_tokens", models.PositiveBigIntegerField(default=0)),
                ("cost_usd", models.FloatField(default=0)),
                ("unpriced_calls", models.PositiveBigIntegerField(default=0)),
                ("start", models.PositiveIntegerField()),
                ("stop", models.PositiveIntegerField()),
                ("positions", models.BinaryField(null=True)),
                ("selection_hash", models.CharField(max_length=16)),
                ("cursor", models.PositiveIntegerField(default=0)),
                ("retry", models.CharField(blank=True, max_length=10)),
                ("max_usd", models.FloatField(null=True)),
                (
                    "hold",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("budget", "Budget"),
                            ("billing", "Billing"),
                            ("unreachable", "Unreachable"),
                        ],
                        max_length=12,
                    ),
                ),
                ("answered", models.PositiveIntegerField(default=0)),
                ("abstained", models.PositiveIntegerField(default=0)),
                ("failed", models.PositiveIntegerField(default=0)),
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="model_run",
                        to="projects.job",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="model_runs",
                        to="projects.project",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Lane",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="projects.job",
                    ),
                ),
                (
                    "connection",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="lanes",
                        to="judging.connection",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="lanes",
                        to="judging.modelrun",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Score",
            fields=[
                (
                    "version",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="judging.version",
                    ),
                ),
                ("stamp", models.CharField(max_length=64)),
                ("note", models.CharField(max_length=300)),
                ("held_out_read", models.BooleanField(default=False)),
                ("headlines", models.JSONField()),
                ("figures", models.JSONField()),
                ("table", models.BinaryField()),
            ],
        ),
        migrations.AddField(
            model_name="version",
            name="connection",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="versions",
                to="judging.connection",
            ),
        ),
        migrations.AddField(
            model_name="version",
            name="labeller",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="versions", to="judging.labeller"
            ),
        ),
        migrations.AddField(
            model_name="version",
            name="scheme",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="versions", to="projects.scheme"
            ),
        ),
        migrations.CreateModel(
            name="Prediction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                (
                    "status",
                    models.PositiveSmallIntegerField(choices=[(1, "ok"), (2, "abstain"), (3, "error")]),
                ),
                ("stored", models.JSONField(null=True)),
                ("confidence", models.FloatField(null=True)),
                ("probabilities", models.JSONField(null=True)),
                ("reasoning", models.TextField(blank=True)),
                ("error", models.TextField(blank=True)),
                ("passing", models.BooleanField(default=False)),
                ("raw", models.TextField(blank=True)),
                (
                    "item",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="predictions",
                        to="projects.item",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="predictions",
                        to="judging.version",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="modelrun",
            name="version",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="runs", to="judging.version"
            ),
        ),
        migrations.CreateModel(
            name="Inquiry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("items", models.JSONField()),
                ("results", models.JSONField(default=list)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="projects.job"
                    ),
                ),
                (
                    "judge",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="inquiries",
                        to="judging.judge",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="judging.version"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Spending",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("calls", models.PositiveBigIntegerField(default=0)),
                ("input_tokens", models.PositiveBigIntegerField(default=0)),
                ("output_tokens", models.PositiveBigIntegerField(default=0)),
                ("cost_usd", models.FloatField(default=0)),
                ("unpriced_calls", models.PositiveBigIntegerField(default=0)),
                ("account", models.CharField(max_length=100)),
                ("version_digest", models.CharField(blank=True, max_length=12)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="spending",
                        to="projects.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Call",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("account", models.CharField(max_length=100)),
                ("version_digest", models.CharField(blank=True, max_length=12)),
                ("run_id", models.BigIntegerField(null=True)),
                ("model", models.CharField(blank=True, max_length=200)),
                ("prompt_hash", models.CharField(max_length=16)),
                ("response_hash", models.CharField(blank=True, max_length=16)),
                ("input_tokens", models.PositiveIntegerField(null=True)),
                ("output_tokens", models.PositiveIntegerField(null=True)),
                ("cost_usd", models.FloatField(null=True)),
                ("latency_ms", models.PositiveIntegerField()),
                ("error", models.TextField(blank=True)),
                ("created_at", models.DateTimeField()),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="calls",
                        to="projects.project",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["project", "id"], name="call_log"),
                    models.Index(fields=["run_id", "id"], name="call_of_run"),
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="connection",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="one_connection_a_name"),
        ),
        migrations.AddConstraint(
            model_name="connection",
            constraint=models.UniqueConstraint(
                condition=models.Q(("project", None)), fields=("name",), name="one_shared_connection_a_name"
            ),
        ),
        migrations.AddConstraint(
            model_name="hint",
            constraint=models.UniqueConstraint(fields=("item", "basis"), name="one_hint_an_item"),
        ),
        migrations.AddConstraint(
            model_name="labeller",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="one_labeller_a_name"),
        ),
        migrations.AddConstraint(
            model_name="mark",
            constraint=models.UniqueConstraint(fields=("judge", "item"), name="one_mark_an_item"),
        ),
        migrations.AddField(
            model_name="score",
            name="judge",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="scores", to="judging.judge"
            ),
        ),
        migrations.AddConstraint(
            model_name="version",
            constraint=models.UniqueConstraint(
                fields=("labeller", "scheme", "digest"), name="one_version_a_digest"
            ),
        ),
        migrations.AddIndex(
            model_name="prediction",
            index=models.Index(
                condition=models.Q(("status", 3)), fields=["version", "id"], name="prediction_failures"
            ),
        ),
        migrations.AddConstraint(
            model_name="prediction",
            constraint=models.UniqueConstraint(fields=("version", "item"), name="one_prediction_an_item"),
        ),
        migrations.AddConstraint(
            model_name="spending",
            constraint=models.UniqueConstraint(
                fields=("project", "account", "version_digest"), name="one_total_an_account"
            ),
        ),
    ]
