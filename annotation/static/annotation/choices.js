// A list of labels to tick, for the scheme types that show them all.
import { direction, h, hashOf, keyHint } from "./dom.js";

/** The same order for one person on every item, and another for the next person. */
export function shuffled(labels, seed) {
  const rank = (label) => hashOf(`${seed}:${label.name}:${seed}`);
  return labels.toSorted((a, b) => rank(a) - rank(b));
}

export function labelText(label) {
  const tooltip = label.tooltip && h("small", { class: "clamp" }, label.tooltip);
  return [h("span", { class: "choice-text", dir: "auto" }, label.display, tooltip), keyHint(label.key)];
}

export function layOut(question, ...children) {
  const words = question.labels.map((label) => label.display).join("");
  const dir = /\p{L}/u.test(words) ? direction(words) : null; // mere numbers run as the page does
  const element = h("div", { class: `choices${question.horizontal ? " across" : ""}`, dir }, ...children);
  element.style.setProperty("--columns", question.columns ?? 1);
  return element;
}

/** The words at a scale's two ends, running the same way as its `points`. */
export function scaleEnds({ min_label, max_label }, points) {
  return h("div", { class: "scale-ends", dir: points.dir || null }, [min_label, max_label].map((words) => h("span", { dir: "auto" }, words)));
}

export function choiceList(question, context, type) {
  const labels = question.option_randomization ? shuffled(question.labels, context.seed) : question.labels;
  const inputs = labels.map((label) =>
    h("input", { type, name: question.name, value: label.name, "aria-keyshortcuts": label.key || null }),
  );
  const rows = labels.map((label, place) => h("label", { class: "choice", title: label.tooltip || null }, inputs[place], labelText(label)));
  return {
    element: layOut(question, rows),
    ticked: () => inputs.filter((input) => input.checked).map((input) => input.value),
    tick: (names) => inputs.forEach((input) => (input.checked = names.includes(input.value))),
  };
}
