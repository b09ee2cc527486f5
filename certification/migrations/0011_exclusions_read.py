from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("certification", "0010_received_spans"),
    ]

    operations = [
        migrations.AddField(
            model_name="enginestate",
            name="exclusions",
            field=models.PositiveIntegerField(default=0),
        ),
    ]
