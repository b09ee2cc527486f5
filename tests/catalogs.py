"""Keeps the translations in step with the source, with no need for GNU gettext.

`python -m tests.catalogs` adds newly marked strings to each .po file, drops those that are gone, and compiles it.
"""

import ast
import json
import os
import re
from pathlib import Path

import django
import polib
from django.conf import settings
from django.utils.translation import templatize, to_locale

ROOT = Path(__file__).parent.parent
PACKAGES = ("potato_site", "certification", "judging", "annotation", "projects")
DOMAINS = ("django", "djangojs")
STRING = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
CALL = re.compile(rf"\b(n?p?gettext)(?:_lazy|_noop)?\(\s*u?({STRING}(?:,\s*u?{STRING})*)")


def _source(path):
    """Python comes back from its parser, which joins a string that is written over several lines."""
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".html":
        return templatize(text).replace(" _(", " gettext(") if "translate" in text or "_(" in text else ""
    if "gettext" not in text:
        return ""
    return ast.unparse(ast.parse(text)) if path.suffix == ".py" else text


def marked(domain):
    """The marked strings as empty entries, in the order of their files."""
    suffix = "js" if domain == "djangojs" else "py"
    paths = [path for package in PACKAGES for path in sorted((ROOT / package).rglob(f"*.{suffix}"))]
    paths += sorted((ROOT / "templates").rglob("*.html")) if domain == "django" else []
    found = {}
    for path in paths:
        for function, arguments in CALL.findall(_source(path)):
            texts = list(
                json.loads(f"[{arguments}]") if suffix == "js" else ast.literal_eval(f"[{arguments}]")
            )
            context = texts.pop(0) if "p" in function else None
            plural = texts[1] if function.startswith("n") else ""
            place = [(path.relative_to(ROOT).as_posix(), "")]
            entry = polib.POEntry(msgctxt=context, msgid=texts[0], msgid_plural=plural, occurrences=place)
            found.setdefault((context, texts[0]), entry)
    return list(found.values())


def languages():
    return [code for code, _ in settings.LANGUAGES if code != settings.LANGUAGE_CODE]


def path_of(language, domain):
    return ROOT / "potato_site" / "locale" / to_locale(language) / "LC_MESSAGES" / f"{domain}.po"


def forms_of(catalog):
    return int(re.search(r"nplurals=(\d)", catalog.metadata["Plural-Forms"])[1])


def updated(language, domain, entries):
    """The language's catalog with exactly these entries, each with the translation that it has."""
    catalog = polib.pofile(str(path_of(language, domain)), wrapwidth=0)
    known = {(each.msgctxt, each.msgid, each.msgid_plural): each for each in catalog}
    catalog.clear()
    for entry in entries:
        blank = dict.fromkeys(range(forms_of(catalog)), "") if entry.msgid_plural else {}
        key = entry.msgctxt, entry.msgid, entry.msgid_plural
        kept = known.get(key) or polib.POEntry(
            msgctxt=entry.msgctxt, msgid=entry.msgid, msgid_plural=entry.msgid_plural, msgstr_plural=blank
        )
        kept.occurrences = entry.occurrences
        catalog.append(kept)
    return catalog


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "potato_site.settings"
    django.setup()
    for domain in DOMAINS:
        entries = marked(domain)
        for language in languages():
            catalog, path = updated(language, domain, entries), path_of(language, domain)
            catalog.save(str(path), newline="\n")
            catalog.save_as_mofile(str(path.with_suffix(".mo")))
            print(
                f"{path.relative_to(ROOT)}: {len(catalog.untranslated_entries())} of {len(catalog)} to translate"
            )


if __name__ == "__main__":
    main()
