from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("certification", "0010_received_spans"),
        ("projects", "0016_crowd_links"),
    ]

    operations = [
        migrations.AddField(
            model_name="enginestate",
            name="exclusions",
            field=models.PositiveIntegerField(default=0),
        ),
        # An archived project gets no further pass, so its certificates would stay hidden.
        migrations.RunSQL(
            "UPDATE certification_enginestate SET exclusions = "
            "(SELECT exclusions FROM projects_project WHERE id = project_id)"
        ),
    ]
