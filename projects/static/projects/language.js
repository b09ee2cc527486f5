// Words in the page's language. A translated page has loaded Django's catalog first, and an English one has none.

export const rightToLeft = document.documentElement.dir === "rtl";

const PLACEHOLDER = /%\((\w+)\)s/;
const catalog = () => (document.documentElement.lang === "en" ? null : globalThis.django);

/** The text as a list of children for `h`, with each %(name)s replaced by that value, which may be an element. */
export const phrase = (text, values) => text.split(PLACEHOLDER).map((part, place) => (place % 2 ? values[part] : part));

export function gettext(text, values) {
  const translated = catalog()?.gettext(text) ?? text;
  return values ? phrase(translated, values).join("") : translated;
}

/** The text for this many, which is its %(count)s. */
export function ngettext(one, many, count, values) {
  const translated = catalog()?.ngettext(one, many, count) ?? (count === 1 ? one : many);
  return phrase(translated, { count, ...values }).join("");
}

/** A count with its thousands parted as the server parts them. Many languages read 1,234 as a fraction. */
export function grouped(count) {
  const { NUMBER_GROUPING = 3, THOUSAND_SEPARATOR = "," } = catalog()?.formats ?? {};
  return count.toLocaleString("en").replaceAll(",", NUMBER_GROUPING ? THOUSAND_SEPARATOR : "");
}
