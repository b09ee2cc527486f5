import { gettext } from "../../projects/language.js";
import { h } from "../dom.js";
import slider from "./slider.js";

/** A slider for each end. One pushes the other along, and moving either answers both. */
export default function rangeSlider(question, context) {
  const end = (title, start, other, keep) => {
    const changed = () => {
      other().set(keep(own.get(), other().get() ?? question.min_value + question.max_value - start));
      context.changed();
    };
    const own = slider({ ...question, title: `${question.title} ${title}`, starting_value: start }, { ...context, changed });
    return own;
  };
  const low = end(gettext("From"), question.min_value, () => high, Math.max);
  const high = end(gettext("To"), question.max_value, () => low, Math.min);
  const part = (title, widget) => [h("p", { class: "field-label" }, title), widget.element];
  return {
    element: h("div", {}, part(gettext("From"), low), part(gettext("To"), high)),
    get: () => (low.get() === null ? null : { low: low.get(), high: high.get() }),
    set(value) {
      low.set(value?.low);
      high.set(value?.high);
    },
    words: (value) => gettext("%(low)s to %(high)s", value),
  };
}
