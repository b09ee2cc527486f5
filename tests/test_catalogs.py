"""Every marked string is translated and compiled. `make translations` brings the catalogs up to date."""

import re

import pytest

from tests import catalogs


def parts(text):
    """The placeholders and tags that a translation must keep."""
    return sorted(re.findall(r"%\(\w+\)s|%|<[^>]+>", text))


@pytest.mark.parametrize("domain", catalogs.DOMAINS)
def test_each_language_has_every_string_and_is_compiled(domain):
    entries = catalogs.marked(domain)
    assert len(entries) > 100
    for language in catalogs.languages():
        catalog = catalogs.updated(language, domain, entries)
        assert not [each.msgid for each in catalog if not each.translated()], language
        for entry in catalog:
            if entry.msgid_plural:
                assert len(entry.msgstr_plural) == catalogs.forms_of(catalog), entry.msgid
                for form in entry.msgstr_plural.values():  # one may spell its number out
                    assert {*parts(form), "%(count)s"} == {*parts(entry.msgid)}, entry.msgid
            else:
                assert parts(entry.msgstr) == parts(entry.msgid), entry.msgid
        compiled = catalogs.path_of(language, domain).with_suffix(".mo")
        assert compiled.read_bytes() == catalog.to_binary(), f"{compiled} is stale"
