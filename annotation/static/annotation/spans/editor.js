// Marking spans: select and then pick a label, or pick a label and then select as often as you like.
import { gettext, phrase } from "../../projects/language.js";
import { paint } from "../../projects/tones.js";
import { labelText, layOut } from "../choices.js";
import { button, h, keyHint } from "../dom.js";
import { followPointer, handleKey } from "./gestures.js";
import { Passage } from "./passage.js";
import { Surface } from "./surface.js";

const MENU_LABELS = 12;
const habits = new Map(); // by scheme: the brush and the snapping switch carry over to the next item

const same = (a, b) => a.start === b.start && a.end === b.end && a.label === b.label;
const keepSelection = (event) => event.preventDefault();

export class SpanEditor {
  spans = [];
  chosen = null; // a span, or a stretch with no label yet
  cursor = 0;
  past = [];
  future = [];

  constructor(question, { text, changed, signal }) {
    Object.assign(this, { question, changed, passage: new Passage(text) });
    if (!habits.has(question.name)) habits.set(question.name, { brush: null, snaps: question.snap_to_words });
    this.habits = habits.get(question.name);
    this.view = new Surface(text, {
      name: gettext("Text to mark: %(question)s", { question: question.title }),
      showTags: question.show_span_labels,
      labelOf: (span) => this.labelOf(span),
      onTag: (span) => this.choose(span),
      onResize: () => this.placeMenu(),
    });
    this.surface = this.view.element;
    this.buildMenu();
    this.buildPanel();
    followPointer(this, signal);
    signal.addEventListener("abort", () => this.view.watcher.disconnect());
  }

  buildMenu() {
    const pick = (label) => paint(button(label.display, () => this.press(label), "small toned", label.key), label);
    this.deleter = button(gettext("Delete"), () => this.remove(this.chosen), "small danger", "Del");
    this.menu = h("div", { class: "span-menu", hidden: true, onmousedown: keepSelection }, this.question.labels.slice(0, MENU_LABELS).map(pick), this.deleter);
    this.surface.append(this.menu);
  }

  buildPanel() {
    const { question } = this;
    this.palette = question.labels.map((label) => {
      const attributes = { type: "button", class: "choice toned", title: label.tooltip || null, onmousedown: keepSelection, onclick: () => this.press(label) };
      return paint(h("button", attributes, labelText(label)), label);
    });
    const snap = h("input", { type: "checkbox", checked: this.snaps, onchange: () => (this.habits.snaps = snap.checked) });
    this.undoer = button(gettext("Undo"), () => this.undo(), "small quiet");
    this.redoer = button(gettext("Redo"), () => this.redo(), "small quiet");
    this.status = h("p", { class: "helptext span-status", role: "status" });
    this.list = h("ul", { class: "span-list" });
    const tools = h("div", { class: "row spread" }, h("label", { class: "small" }, snap, " ", gettext("Whole words")), h("div", {}, this.undoer, this.redoer));
    this.element = h("div", {}, question.heading && h("p", { class: "field-label", dir: "auto" }, question.heading), layOut(question, this.palette), this.status, tools, this.list);
  }

  get brush() {
    return this.habits.brush;
  }

  get snaps() {
    return this.habits.snaps;
  }

  get pending() {
    return this.chosen?.label ? null : this.chosen;
  }

  labelOf({ label: name }) {
    return this.question.labels.find((label) => label.name === name) ?? { id: 10, name, display: name };
  }

  get() {
    return this.spans.map((span) => this.passage.toAnswer(span));
  }

  set(value) {
    if (this.spans.length) this.past.push(this.spans);
    this.show((value ?? []).map((span) => this.passage.fromAnswer(span)));
  }

  key(key, event) {
    return handleKey(this, key, event);
  }

  focusText() {
    this.view.body.focus();
    this.choose(this.chosen ?? this.passage.beside(this.cursor, 1));
  }

  press(label) {
    this.takeSelection();
    if (this.chosen) return this.apply(label);
    this.habits.brush = label;
    this.choose(null);
  }

  takeSelection() {
    const selected = this.view.selected();
    if (selected) this.choose(this.passage.tidy(selected, this.snaps));
    return selected && this.chosen;
  }

  /** Label the chosen stretch, or relabel the chosen span. */
  apply(label) {
    this.cursor = this.chosen.end;
    this.replace(this.chosen, { ...this.chosen, label: label.name });
  }

  resize(resized) {
    if (this.pending) return this.choose(resized);
    this.replace(this.chosen, resized);
    this.choose(resized);
  }

  replace(old, span) {
    this.commit([...this.spans.filter((other) => other !== old && !same(other, span)), span]);
  }

  remove(span) {
    this.commit(this.spans.filter((other) => other !== span));
  }

  commit(spans) {
    this.past.push(this.spans);
    this.future = [];
    this.show(spans);
    this.changed();
  }

  undo = () => this.travel(this.past, this.future);
  redo = () => this.travel(this.future, this.past);

  travel(from, to) {
    if (!from.length) return;
    to.push(this.spans);
    this.show(from.pop());
    this.changed();
  }

  /** Escape undoes one thing at a time: the selection, then the brush, then the text's focus. */
  letGo() {
    getSelection().removeAllRanges();
    if (!this.chosen && !this.brush) this.view.body.blur();
    if (!this.chosen) this.habits.brush = null;
    this.choose(null);
  }

  show(spans) {
    if (this.view.selected()) getSelection().removeAllRanges();
    this.spans = spans.toSorted((a, b) => a.start - b.start || b.end - a.end);
    this.view.draw(this.spans);
    this.list.replaceChildren(...this.spans.map((span) => this.row(span)));
    this.undoer.disabled = !this.past.length;
    this.redoer.disabled = !this.future.length;
    this.choose(null);
  }

  row(span) {
    const label = this.labelOf(span);
    const words = this.passage.slice(span);
    const chip = paint(h("span", { class: "chip", dir: "auto" }, label.display), label);
    const remove = h("button", { type: "button", class: "small quiet", "aria-label": gettext("Delete %(label)s: %(words)s", { label: label.display, words }), onclick: () => this.remove(span) }, "✕");
    return h("li", {}, button([chip, h("bdi", {}, words)], () => this.choose(span), "small quiet"), remove);
  }

  choose(chosen) {
    this.chosen = chosen;
    this.view.emphasise(chosen);
    this.menu.hidden = !chosen;
    this.deleter.hidden = !chosen?.label;
    this.placeMenu();
    this.question.labels.forEach((label, place) => this.palette[place].setAttribute("aria-pressed", label === this.brush));
    this.status.replaceChildren(...this.advice());
  }

  placeMenu() {
    if (this.chosen) this.view.anchor(this.menu, this.chosen);
  }

  advice() {
    const { chosen, brush } = this;
    if (chosen) return phrase(chosen.label ? gettext("Pick another label for “%(words)s”") : gettext("Pick a label for “%(words)s”"), { words: h("bdi", {}, this.passage.slice(chosen).slice(0, 60)) });
    if (brush) return [...phrase(gettext("What you select is marked %(label)s."), { label: h("bdi", {}, brush.display) }), " ", button([gettext("Stop"), " ", keyHint("Esc")], () => this.letGo(), "small quiet")];
    return [gettext("Select text, then pick a label. Or pick a label first, to mark many.")];
  }
}
