"""Spans on a dialogue or a trace used to count into its JSON. The schemes that have such items go on doing so."""

from typing import Any

from django.db import migrations

MARKING = ("span", "extractive_qa", "error_span", "span_link")


def may_have_steps(value: Any) -> bool:
    if isinstance(value, str):
        return value.lstrip()[:1] in ("{", "[") and '"' in value and "{" in value
    return isinstance(value, dict) or (isinstance(value, list) and any(map(may_have_steps, value)))


def keep_offsets(apps: Any, editor: Any) -> None:
    items = apps.get_model("projects", "Item").objects
    for scheme in apps.get_model("projects", "Scheme").objects.filter(type__in=MARKING):
        layout = scheme.project.settings.get("layout", {})
        main = layout["fields"][0]["key"] if layout.get("fields") else layout.get("text_key", "text")
        key = scheme.options.get("target_field") or main
        rows = items.filter(project=scheme.project_id).values_list("fields", flat=True).iterator()
        if not scheme.options.get("turn_level") and any(may_have_steps(fields.get(key)) for fields in rows):
            scheme.options["marks_json"] = True
            scheme.save(update_fields=["options"])


class Migration(migrations.Migration):
    dependencies = [("projects", "0014_keys_for_traces")]

    operations = [migrations.RunPython(keep_offsets)]
