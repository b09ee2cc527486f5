import { gettext } from "../../projects/language.js";
import { h, keyHint } from "../dom.js";
import { StepSlots } from "../step_slots.js";

const words = (step) => (step ? gettext("Step %(number)s", { number: step }) : gettext("No step went wrong"));

/** One button under each step, and one beside the question for "none". */
export default function firstError(question, context) {
  const [here, none] = question.labels;
  const inputs = new Map();
  const choice = (number, text, key) => {
    inputs.set(number, h("input", { type: "radio", name: question.name, "aria-label": number ? gettext("Step %(number)s went wrong first", { number }) : null }));
    return h("label", { class: "choice" }, inputs.get(number), h("span", { class: "choice-text" }, text), keyHint(key));
  };
  const places = new StepSlots(context, ({ number }) => choice(number, gettext("Went wrong first"), here.key), "first-error");
  const reading = h("p", { class: "helptext", role: "status" });
  const get = () => [...inputs].find(([, input]) => input.checked)?.[0] ?? null;
  const set = (value) => inputs.forEach((input, number) => (input.checked = number === value));
  return {
    element: h("div", {}, choice(0, words(0), none.key), reading, places.list),
    slots: places.slots,
    attach: (field) => places.attach(field),
    press: (label) => set(label === here ? (places.steps[places.at]?.number ?? null) : 0),
    refresh: () => (reading.textContent = get() ? `${gettext("Step %(number)s went wrong first", { number: get() })}.` : gettext("Or mark the first step that did.")),
    get,
    set,
    words,
  };
}
