import { h } from "../dom.js";

export default function number(question) {
  const box = h("input", { type: "number", "aria-label": question.title, min: question.min_value, max: question.max_value, step: question.step ?? "any" });
  return {
    element: box,
    get: () => (box.value === "" ? null : box.valueAsNumber),
    set: (value) => (box.value = value ?? ""),
    // The step only sizes the arrows' moves.
    problem: () => (box.validity.badInput || box.validity.rangeUnderflow || box.validity.rangeOverflow) && box.validationMessage,
  };
}
