import { gettext } from "../../projects/language.js";
import { h } from "../dom.js";

export default function select(question) {
  const options = question.labels.map(({ name, display, key, tooltip }) =>
    h("option", { value: name, title: tooltip || null }, key ? `${display} (${key})` : display),
  );
  const tooltip = h("p", { class: "helptext", dir: "auto" });
  const explain = () => (tooltip.textContent = question.labels[menu.selectedIndex - 1]?.tooltip ?? "");
  const menu = h("select", { "aria-label": question.title, dir: "auto", onchange: explain }, h("option", { value: "" }, gettext("Choose…")), options);
  const set = (name) => {
    menu.value = name ?? "";
    explain();
  };
  return { element: h("div", {}, menu, tooltip), get: () => menu.value || null, set, press: (label) => set(label.name) };
}
