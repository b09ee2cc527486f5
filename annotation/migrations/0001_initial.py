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
    ]
