import { gettext, ngettext } from "../../projects/language.js";
import { h } from "../dom.js";

export default function text(question) {
  const shared = {
    "aria-label": question.title,
    placeholder: question.placeholder,
    dir: "auto",
    onpaste: (event) => question.allow_paste || event.preventDefault(),
  };
  const box = question.multiline
    ? h("textarea", { ...shared, rows: question.rows, cols: question.cols })
    : h("input", { ...shared, type: "text", size: question.cols, autocomplete: "off" });
  const length = () => [...box.value.trim()].length;
  const hints = [question.min_chars && ngettext("At least %(count)s character.", "At least %(count)s characters.", question.min_chars), !question.allow_paste && gettext("Pasting is turned off.")];
  return {
    element: h("div", {}, box, h("p", { class: "helptext" }, hints.filter(Boolean).join(" "))),
    get: () => (length() ? box.value : null),
    set: (value) => (box.value = value ?? ""),
    problem: () => length() && length() < question.min_chars && ngettext("Write at least %(count)s character; this has %(length)s.", "Write at least %(count)s characters; this has %(length)s.", question.min_chars, { length: length() }),
  };
}
