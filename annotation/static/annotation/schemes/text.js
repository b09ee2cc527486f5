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
  const hints = [question.min_chars && `At least ${question.min_chars} characters.`, !question.allow_paste && "Pasting is turned off."];
  return {
    element: h("div", {}, box, h("p", { class: "helptext" }, hints.filter(Boolean).join(" "))),
    get: () => (length() ? box.value : null),
    set: (value) => (box.value = value ?? ""),
    problem: () => length() && length() < question.min_chars && `Write at least ${question.min_chars} characters; this has ${length()}.`,
  };
}
