import { gettext } from "../../projects/language.js";
import { button, direction, h } from "../dom.js";

const MOST_CELLS = 2_000_000; // beyond this, the changed middle of a text counts as replaced whole

/** The words of both texts in order, each as [tag, word], from their longest common subsequence. */
function compare(before, after) {
  const [a, b] = [before, after].map((text) => text.match(/\S+/g) ?? []);
  const [head, middle, tail] = [[], [], []];
  while (head.length < a.length && a[head.length] === b[head.length]) head.push(["", a[head.length]]);
  for (const words of [a, b]) words.splice(0, head.length);
  while (a.length && a.at(-1) === b.at(-1)) tail.push(["", (b.pop(), a.pop())]);
  const small = a.length * b.length <= MOST_CELLS;
  const common = small ? Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1)) : [];
  for (let i = a.length - 1; small && i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  }
  for (let [i, j] = [0, 0]; i < a.length || j < b.length; ) {
    if (small && a[i] === b[j]) middle.push(["", a[(j++, i++)]]);
    else if (i < a.length && (!small || j === b.length || common[i + 1][j] >= common[i][j + 1])) middle.push(["del", a[i++]]);
    else middle.push(["ins", b[j++]]);
  }
  return [...head, ...middle, ...tail.reverse()];
}

/** A box that starts with the original, which is an answer too: it needs no edit. */
export default function textEdit(question, { text: original, changed }) {
  const box = h("textarea", { class: "edit-box", rows: 6, dir: direction(original), "aria-label": question.title });
  const [edits, count] = [h("div", { class: "edits literal small", dir: direction(original) }), h("span", { class: "helptext" })];
  const reset = () => {
    box.value = original;
    changed();
  };
  let drawn = null;

  function refresh() {
    if (drawn === box.value) return;
    drawn = box.value;
    const words = compare(original, drawn);
    const [removed, added] = ["del", "ins"].map((tag) => words.filter(([own]) => own === tag).length);
    count.textContent = removed + added ? gettext("Words: %(removed)s removed, %(added)s added.", { removed, added }) : gettext("No word is changed.");
    edits.replaceChildren(...(removed + added ? words.flatMap(([tag, word]) => [tag ? h(tag, {}, word) : word, " "]) : []));
  }

  const tools = h("div", { class: "row spread" }, question.show_edit_distance && count, question.allow_reset && button(gettext("Back to the original"), reset, "small quiet"));
  return {
    element: h("div", {}, box, tools, question.show_diff && edits),
    get: () => (box.value.trim() ? box.value : null),
    set: (value) => (box.value = value ?? original),
    refresh,
  };
}
