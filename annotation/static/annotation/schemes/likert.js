import { scaleEnds } from "../choices.js";
import { h } from "../dom.js";
import radio from "./radio.js";

export default function likert(question, context) {
  const numbered = question.labels.every((label, place) => label.name === String(place + 1));
  const points = radio({ ...question, horizontal: true }, context);
  if (numbered) points.element.classList.add("scale", question.displaying_score ? "scored" : "unscored");
  return { ...points, element: h("div", {}, points.element, scaleEnds(question, points.element)) };
}
