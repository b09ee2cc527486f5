import { gettext } from "../../projects/language.js";
import { choiceList } from "../choices.js";
import { button, h } from "../dom.js";

/** Ticking a label gives it the next place, and unticking takes its place away. Placed labels stand first, in order. */
export default function ranking(question, context) {
  const { element: list, tick } = choiceList(question, context, "checkbox");
  const reading = h("p", { class: "visually-hidden", role: "status" });
  const again = button(gettext("Start again"), () => change([]), "small quiet");
  const rows = new Map([...list.children].map(rowFor));
  let order = [];

  function rowFor(choice) {
    const box = choice.querySelector("input");
    const { name, display } = question.labels.find((label) => label.name === box.value);
    const place = h("span", { class: "badge info" });
    const up = button("↑", () => moveUp(name), "small quiet");
    up.setAttribute("aria-label", gettext("Move %(label)s up", { label: display }));
    box.addEventListener("input", () => toggle(name));
    box.after(place);
    choice.style.flex = "1";
    return [name, { element: h("div", { class: "row" }, choice, up), box, place, up, display }];
  }

  function set(names) {
    const focused = document.activeElement;
    order = (names ?? []).filter((name) => rows.has(name));
    tick(order);
    for (const [name, { place, up }] of rows) {
      const at = order.indexOf(name);
      Object.assign(place, { textContent: at + 1, hidden: at < 0 });
      up.style.visibility = at > 0 ? "" : "hidden";
    }
    list.replaceChildren(...[...new Set([...order, ...rows.keys()])].map((name) => rows.get(name).element));
    if (list.contains(focused)) focused.focus(); // moving a row drops its focus
    reading.textContent = order.map((name, at) => `${at + 1}: ${rows.get(name).display}`).join(", ");
    again.hidden = !question.required || !order.length; // the form can clear an optional question
  }

  function change(names) {
    set(names);
    context.changed();
  }

  function toggle(name) {
    set(order.includes(name) ? order.filter((each) => each !== name) : [...order, name]);
  }

  function moveUp(name) {
    const at = order.indexOf(name);
    if (at === 1) rows.get(name).box.focus(); // its button is about to go
    change(order.toSpliced(at - 1, 2, name, order[at - 1]));
  }

  return {
    element: h("div", {}, h("p", { class: "helptext" }, gettext("Choose every label, from first place to last.")), list, again, reading),
    get: () => (order.length ? order : null),
    set,
    press: ({ name }) => toggle(name),
    problem: () => (order.length && order.length < rows.size ? gettext("Give every label a place.") : ""),
  };
}
