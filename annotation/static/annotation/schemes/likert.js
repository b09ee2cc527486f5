import { h } from "../dom.js";
import radio from "./radio.js";

export default function likert(question, context) {
  const numbered = question.labels.every((label, place) => label.name === String(place + 1));
  const points = radio({ ...question, horizontal: true }, context);
  if (numbered) points.element.classList.add("scale", question.displaying_score ? "scored" : "unscored");
  const ends = [question.min_label, question.max_label].map((words) => h("span", { dir: "auto" }, words));
  return { ...points, element: h("div", {}, points.element, h("div", { class: "scale-ends" }, ends)) };
}
