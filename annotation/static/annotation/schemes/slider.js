import { gettext } from "../../projects/language.js";
import { h } from "../dom.js";

/** Where the handle starts is no answer: it has to be moved, clicked, or confirmed with the space bar. */
export default function slider(question, context) {
  const { min_value: min, max_value: max, step } = question;
  let answer = null;
  const track = h("input", { type: "range", "aria-label": question.title, min, max, step });
  const reading = h("output", { dir: "auto" });
  const set = (value) => {
    answer = value ?? null;
    track.value = answer ?? question.starting_value ?? min;
    track.classList.toggle("unset", answer === null);
    reading.textContent = answer === null ? gettext("Not set") : question.show_value ? answer : "";
  };
  const take = () => {
    set(track.valueAsNumber);
    context.changed();
  };
  track.addEventListener("input", take);
  track.addEventListener("pointerup", take);
  track.addEventListener("keyup", (event) => event.key === " " && take());
  const end = (value, words) => h("span", { dir: "auto" }, [question.show_labels && String(value), words].filter(Boolean).join(" · "));
  return { element: h("div", {}, track, h("div", { class: "scale-ends" }, end(min, question.min_label), reading, end(max, question.max_label))), get: () => answer, set };
}
