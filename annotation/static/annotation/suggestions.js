// A model's answer beside a question.
import { gettext } from "../projects/language.js";
import { paint } from "../projects/tones.js";
import { h } from "./dom.js";

/** Any value in the words that the page uses for it. */
export function showValue({ question, text, widget }, value) {
  const chip = (name, ...more) => {
    const label = question.labels.find((each) => each.name === name);
    return paint(h("span", { class: "chip", dir: "auto" }, ...more, label?.display ?? name), label ?? {});
  };
  if (value == null || value.length === 0) return [h("span", { class: "muted" }, gettext("Nothing"))];
  if (widget?.words) return [h("bdi", { class: "literal" }, widget.words(value))];
  if (question.marks_text) {
    const points = [...text];
    return value.map(({ start, end, label, severity }) => chip(label, h("bdi", {}, points.slice(start, end).join("")), " · ", severity && `${severity} · `));
  }
  if (!question.labels.length) return [h("bdi", { class: "literal" }, String(value))];
  return [value].flat().flatMap((name, place) => [place > 0 && question.label_separator.trim(), chip(name)]).filter(Boolean);
}

export function showSuggestion(block, suggestion, { open = false } = {}) {
  const { label, confidence, reasoning, note, prefill, locked, uncertain } = suggestion;
  const sureness = confidence != null && h("span", { class: "muted small" }, gettext("%(share)s confident", { share: `${Math.round(confidence * 100)}%` }));
  return h(
    "div",
    { class: `suggestion ${uncertain ? "warn" : "info"}` },
    h(
      "div",
      { class: "row" },
      h("span", { class: "field-label" }, locked ? gettext("Fixed answer") : prefill ? gettext("Filled in by a model") : gettext("A model suggests")),
      showValue(block, label),
      sureness,
      uncertain && h("span", { class: "badge warn" }, gettext("Check this one")),
    ),
    reasoning && h("details", { open }, h("summary", {}, gettext("Reasoning")), h("p", { class: "literal", dir: "auto" }, reasoning)),
    reasoning && block.question.swapped && h("p", { class: "helptext" }, gettext("The reasoning names the sides the other way round from this page.")),
    note && h("p", { class: "helptext", dir: "auto" }, note),
  );
}
