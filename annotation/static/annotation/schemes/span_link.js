import { gettext } from "../../projects/language.js";
import { paint } from "../../projects/tones.js";
import { choiceList } from "../choices.js";
import { button, direction, h } from "../dom.js";

const idOf = ({ start, end }) => `${start}-${end}`;
const extent = ({ start, end }) => ({ start, end });

/** Pick a label, then the span where a link starts, then the one where it ends. A link lasts while both are marked. */
export default function spanLink(question, context) {
  const points = [...context.text];
  const wordsAt = ({ start, end }) => points.slice(start, end).join("");
  const { element: kinds, ticked, tick } = choiceList({ ...question, horizontal: true }, context, "radio");
  const [advice, buttons, list] = [h("p", { class: "helptext", role: "status" }), h("div", { class: "buttons link-ends" }), h("ul", { class: "span-list link-list" })];
  const seen = new Map(); // in review the spans are not on the page, so the ends of the links shown stand in for them
  let links = [];
  let source = null;
  let drawn = "";

  const spans = () => context.widgetOf(question.span_schema)?.get() ?? (context.widgetOf(question.span_schema) ? [] : [...seen.values()]);
  const undirected = (label) => question.undirected.includes(label);
  const fits = (label, end, at, marked) => marked.some((span) => idOf(span) === idOf(at) && (!span.label || (question.allowed[end][label]?.includes(span.label) ?? true)));
  const joins = (label, a, b, marked) => fits(label, "source", a, marked) && fits(label, "target", b, marked);
  const allowed = ({ label, source: a, target: b }, marked) => idOf(a) !== idOf(b) && (joins(label, a, b, marked) || (undirected(label) && joins(label, b, a, marked)));
  const keyOf = ({ label, source: a, target: b }) => [label, idOf(a), idOf(b)].join();
  const labelOf = (name) => question.labels.find((label) => label.name === name) ?? { display: name };
  const arrow = (link) => (undirected(link.label) ? "↔" : direction(context.text) === "rtl" ? "←" : "→");
  const ends = (link) => `${wordsAt(link.source)} ${arrow(link)} ${wordsAt(link.target)}`;

  function get() {
    const marked = spans();
    return links.filter((link) => allowed(link, marked));
  }

  function choose(span) {
    const pair = [source, extent(span)];
    if (source && undirected(ticked()[0])) pair.sort((a, b) => a.start - b.start || a.end - b.end); // as the server does
    const link = source && { label: ticked()[0], source: pair[0], target: pair[1] };
    if (link && allowed(link, spans())) links = [...links.filter((each) => keyOf(each) !== keyOf(link)), link];
    source = link ? null : extent(span);
    context.changed();
  }

  function refresh() {
    const [marked, label, live] = [spans(), ticked()[0], get()];
    const distinct = [...new Map(marked.map((span) => [idOf(span), span])).values()];
    const starts = (span) => distinct.some((target) => allowed({ label, source: span, target }, marked));
    if (source && !starts(source)) source = null;
    const state = JSON.stringify([marked, label, live, source]);
    if (state === drawn) return;
    drawn = state;
    const focused = [...buttons.children].indexOf(document.activeElement);
    const spanButton = (span) => {
      const chosen = Boolean(source) && idOf(source) === idOf(span);
      const usable = chosen || (source ? allowed({ label, source, target: span }, marked) : starts(span));
      return h("button", { type: "button", class: "small", disabled: !usable, "aria-pressed": String(chosen), onclick: () => choose(span) }, h("bdi", {}, wordsAt(span)));
    };
    buttons.replaceChildren(...distinct.map(spanButton));
    if (focused >= 0) [buttons.children[focused], ...buttons.children].find((each) => each && !each.disabled)?.focus();
    advice.textContent = source ? gettext("Now pick where it ends.") : distinct.some(starts) ? gettext("Pick the span where the link starts.") : gettext("No two of the marked spans can have this link.");
    list.replaceChildren(...live.map(row));
  }

  function row(link) {
    const drop = () => {
      links = links.filter((each) => each !== link);
      context.changed();
    };
    const [label, remove] = [labelOf(link.label), button("✕", drop, "small quiet")];
    remove.setAttribute("aria-label", gettext("Delete %(label)s: %(words)s", { label: label.display, words: ends(link) }));
    return h("li", {}, h("span", {}, paint(h("span", { class: "chip", dir: "auto" }, label.display), label), " ", h("bdi", { dir: direction(context.text) }, ends(link))), remove);
  }

  function set(value) {
    links = value ?? [];
    for (const end of links.flatMap((link) => [link.source, link.target])) seen.set(idOf(end), end);
  }

  tick([question.labels[0].name]);
  return {
    element: h("div", {}, kinds, advice, buttons, list),
    press: ({ name }) => tick([name]),
    words: (value) => value.map((link) => `${labelOf(link.label).display}: ${ends(link)}`).join("\n"),
    get,
    set,
    refresh,
  };
}
