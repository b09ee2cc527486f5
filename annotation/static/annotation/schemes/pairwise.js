import { scaleEnds } from "../choices.js";
import { direction, h } from "../dom.js";
import { showSides } from "../pairs.js";
import radio from "./radio.js";

/** A step's sides come as `about`. An item's are among its fields. */
export default function pairwise(question, context) {
  const choices = radio({ ...question, horizontal: true }, context);
  choices.element.dir = "ltr"; // as the sides are
  choices.element.classList.toggle("strengths", question.mode === "scale");
  const captions = question.show_labels ? [question.first_label || "A", question.second_label || "B"] : [];
  const side = (own) => h("div", { class: "literal", dir: direction(context.about[own]) }, context.about[own]);
  const surface = context.about && showSides(captions, question.swapped, side);
  return { ...choices, surface, element: h("div", {}, choices.element, question.mode === "scale" && scaleEnds(question, choices.element)) };
}
