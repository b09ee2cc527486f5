import { gettext } from "../../projects/language.js";
import { choiceList } from "../choices.js";
import { h } from "../dom.js";

const SEPARATOR = " > ";

/** The labels as an indented list. A label's name is its path. */
export default function hierarchy(question, context) {
  const names = new Set(question.labels.map(({ name }) => name));
  const above = (name) => name.split(SEPARATOR).map((_, at, parts) => parts.slice(0, at).join(SEPARATOR)).filter((each) => names.has(each));
  const under = (name) => [...names].filter((each) => each.startsWith(name + SEPARATOR));
  const short = (label) => {
    const parent = above(label.name).at(-1);
    return parent && label.display.includes(SEPARATOR) ? { ...label, display: label.name.slice(parent.length + SEPARATOR.length) } : label;
  };
  const { element: list, ticked, tick } = choiceList({ ...question, labels: question.labels.map(short), horizontal: false }, context, "checkbox");
  const rows = question.labels.map((label, at) => ({ label, row: list.children[at] }));
  for (const { label, row } of rows) {
    row.style.setProperty("--depth", above(label.name).length);
    row.querySelector("input").addEventListener("input", ({ target }) => choose(label.name, target.checked));
  }

  function choose(name, on) {
    const chosen = new Set(ticked());
    const put = (each, wanted) => chosen[wanted ? "add" : "delete"](each);
    for (const each of [name, ...(question.auto_select_children ? under(name) : [])]) put(each, on);
    for (const parent of question.auto_select_parent ? above(name).reverse() : []) put(parent, under(parent).every((each) => chosen.has(each)));
    tick([...chosen]);
  }

  /** What is ticked stays in view, so that nothing is saved unseen. */
  function find() {
    const wanted = search.value.trim().toLowerCase();
    const found = question.labels.filter(({ name, display }) => `${name} ${display}`.toLowerCase().includes(wanted)).map(({ name }) => name);
    const shown = new Set([...found, ...ticked()].flatMap((name) => [name, ...above(name)]));
    for (const { label, row } of rows) row.hidden = !shown.has(label.name);
  }

  const search = question.show_search && h("input", { type: "text", placeholder: gettext("Find a label"), "aria-label": gettext("Find a label"), dir: "auto", oninput: find });
  const most = question.max_selections;
  return {
    element: h("div", {}, search, h("div", { class: "hierarchy" }, list), most && h("p", { class: "helptext" }, gettext("Choose at most %(most)s.", { most }))),
    get: ticked,
    set: (value) => tick(value ?? []),
    press: ({ name }) => choose(name, !ticked().includes(name)),
    problem: () => most && ticked().length > most && gettext("Choose at most %(most)s; %(count)s are ticked.", { most, count: ticked().length }),
  };
}
