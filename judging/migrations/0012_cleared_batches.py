from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("judging", "0011_embeddings"),
    ]

    operations = [
        migrations.RemoveField(
            model_name="providerbatch",
            name="costliest_usd",
        ),
        migrations.AddField(
            model_name="providerbatch",
            name="cleared",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="providerbatch",
            name="prompt_tokens",
            field=models.PositiveIntegerField(null=True),
        ),
    ]
