import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Answer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "purpose",
                    models.CharField(
                        choices=[
                            ("assigned", "Assigned"),
                            ("calibrate", "Calibrate"),
                            ("certify", "Certify"),
                            ("audit", "Audit"),
                            ("verify", "Verify"),
                            ("gold", "Gold"),
                            ("imported", "Imported"),
                            ("review", "Review"),
                        ],
                        max_length=10,
                    ),
                ),
                ("stored", models.JSONField()),
                ("note", models.TextField(blank=True)),
                (
                    "visibility",
                    models.CharField(
                        choices=[("blind", "Blind"), ("shown", "Shown"), ("unknown", "Unknown")], max_length=7
                    ),
                ),
                ("current", models.BooleanField(default=True)),
                ("evidence", models.BooleanField(default=False)),
                ("machine", models.JSONField(null=True)),
                ("randomised", models.BooleanField(default=False)),
                ("blind_rate", models.FloatField(null=True)),
                ("accepted", models.BooleanField(default=False)),
                ("seconds", models.FloatField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Dispute",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sent", models.BooleanField(default=False)),
                ("note", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Exposure",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("via", models.CharField(blank=True, max_length=120)),
                ("machine", models.BooleanField(default=True)),
                ("channel", models.CharField(max_length=60)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Flag",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("comment", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("resolved_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Report",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("topic", models.CharField(max_length=20)),
                ("part", models.CharField(max_length=40)),
                ("stamp", models.CharField(max_length=64)),
                ("seconds", models.FloatField()),
                ("computed_at", models.DateTimeField()),
                ("body", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Request",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "purpose",
                    models.CharField(
                        choices=[
                            ("assigned", "Assigned"),
                            ("calibrate", "Calibrate"),
                            ("certify", "Certify"),
                            ("audit", "Audit"),
                            ("verify", "Verify"),
                            ("gold", "Gold"),
                            ("imported", "Imported"),
                            ("review", "Review"),
                        ],
                        max_length=10,
                    ),
                ),
                ("priority", models.SmallIntegerField(default=0)),
                ("blind", models.BooleanField(default=False)),
                ("inclusion_probability", models.FloatField(null=True)),
                ("machine", models.JSONField(null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("done", "Done"),
                            ("skipped", "Skipped"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="open",
                        max_length=10,
                    ),
                ),
                ("free_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("reason", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("served_at", models.DateTimeField(null=True)),
                ("closed_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Seal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("holder", models.CharField(max_length=60)),
            ],
        ),
    ]
