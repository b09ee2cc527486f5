import { scaleEnds } from "../choices.js";
import { h } from "../dom.js";
import radio from "./radio.js";

export default function criterion(question, context) {
  const points = radio({ ...question, horizontal: true }, context);
  if (!question.min_label && !question.max_label) return points;
  return { ...points, element: h("div", {}, points.element, scaleEnds(question, points.element)) };
}
