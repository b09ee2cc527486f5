import django.core.validators
from django.db import migrations, models

import judging.models.connections


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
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
            ],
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
            ],
            options={
                "verbose_name": "model connection",
                "ordering": ["name", "id"],
            },
        ),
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
            ],
            options={
                "ordering": ["scheme__position", "id"],
            },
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
            ],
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
            ],
            options={
                "ordering": ["id"],
            },
        ),
    ]
