import { gettext } from "../../projects/language.js";
import { direction, h, keyHint } from "../dom.js";

const ENDS = { best: gettext("Best"), worst: gettext("Worst") };

/** The item's texts take their field's place, each with a button for either end. */
export default function bws(question, context) {
  const texts = Object.entries(context.about ?? {});
  const picks = { best: null, worst: null };
  const inputs = [];

  function show() {
    for (const { end, letter, input } of inputs) input.checked = picks[end] === letter;
    for (const end in ENDS) readings[end].textContent = picks[end] ?? gettext("not chosen");
  }

  function pick(end, letter) {
    if (!texts.some(([own]) => own === letter)) return;
    for (const each in ENDS) if (picks[each] === letter) picks[each] = null;
    picks[end] = letter;
    show();
  }

  const choice = (end, letter) => {
    const input = h("input", { type: "radio", name: `${question.name}:${end}`, "aria-label": `${ENDS[end]}: ${letter}`, oninput: () => pick(end, letter) });
    inputs.push({ end, letter, input });
    return h("label", { class: "choice" }, input, ENDS[end], keyHint(question.labels.find(({ name }) => name === `${end} ${letter}`).key));
  };
  const row = ([letter, text]) =>
    h("li", {}, h("span", { class: "badge" }, letter), h("div", { class: "literal", dir: direction(text) }, text), h("div", { class: "row" }, Object.keys(ENDS).map((end) => choice(end, letter))));
  const readings = { best: h("strong"), worst: h("strong") };
  const asked = (end) => h("p", { dir: "auto" }, h("span", { class: "field-label" }, `${ENDS[end]}: `), question[`${end}_description`], " ", readings[end]);
  const none = h("p", { class: "notice warn" }, gettext("This item has no list of texts to choose from. Skip it."));
  return {
    element: h("div", { role: "status" }, texts.length ? Object.keys(ENDS).map(asked) : none),
    surface: texts.length ? h("ol", { class: "tuple", oninput: context.changed }, texts.map(row)) : undefined,
    get: () => (picks.best || picks.worst ? { ...picks } : null),
    set(value) {
      for (const end in ENDS) picks[end] = value?.[end] ?? null;
      show();
    },
    press: ({ name }) => pick(...name.split(" ")),
    problem: () => !picks.best !== !picks.worst && gettext("Choose both the best and the worst."),
    words: (value) => gettext("Best %(best)s, worst %(worst)s", value),
  };
}
