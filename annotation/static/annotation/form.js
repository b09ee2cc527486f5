// An item beside its questions. Each scheme type names a module in schemes/, whose default export makes a widget:
// { element, get(), set(value), and optionally press(label), problem(), key(name, event), surface }.
// A widget may also have `slots` (its controls inside the item), attach(field), focus(), refresh(), words(value) and
// `takes` (a field that it shows itself).
import { gettext } from "../projects/language.js";
import { button, direction, h } from "./dom.js";
import { withGrids } from "./grids.js";
import { asked } from "./logic.js";
import { showPair, turned } from "./pairs.js";

/** Potato's project files often format descriptions and tooltips with HTML. Only the words are shown. */
function wordsOf(text) {
  if (!/<\/\w+>|<br/i.test(text)) return text;
  const spaced = text.replace(/<(br|li|p)\b/gi, " $&");
  return new DOMParser().parseFromString(spaced, "text/html").body.textContent.trim();
}

export async function loadQuestions(described) {
  const prepare = async (question) => ({
    ...question,
    one: question.one && (await prepare(question.one)), // what is asked of each step
    heading: question.title,
    grid_heading: wordsOf(question.grid_heading ?? ""),
    title: wordsOf(question.description) || question.name,
    labels: question.labels.map((label) => ({ ...label, tooltip: wordsOf(label.tooltip) })),
    create: (await import(`./schemes/${question.widget}.js`)).default,
  });
  const questions = await Promise.all(described.map(prepare));
  document.getElementById("loading")?.remove(); // every script has now arrived
  return questions;
}

function showField(field, item) {
  const body = h("div");
  const text = item.fields[field.key];
  if (Object.hasOwn(item.html, field.key)) body.innerHTML = item.html[field.key]; // sanitised by the server
  else body.append(h("div", { class: "literal", dir: direction(text) }, text));
  return body;
}

const passage = (text) => text && h("div", { class: "literal question-text", dir: "auto" }, wordsOf(text));
const labelled = (label, body) => h("div", {}, label && h("p", { class: "field-label", dir: "auto" }, label), body);

/** One question on the page: its widget, its note, and room for a suggestion and an error. */
class Block {
  constructor(question, context) {
    Object.assign(this, { question, text: context.text, widget: question.create(question, context) });
    this.error = h("p", { class: "errorlist", role: "alert" });
    this.aside = h("div");
    this.note = question.free_response != null && h("input", { type: "text", dir: "auto", autocomplete: "off" });
    const clear = () => {
      this.widget.set(null);
      context.changed();
    };
    const mayClear = !question.required && !question.has_parts && !question.free_text;
    this.clearer = mayClear && button(gettext("Clear"), clear, "small quiet clear");
    const required = question.required && context.several && !question.grid && h("span", { class: "required" }, gettext("required"));
    this.element = h(
      "fieldset",
      { class: "question", "data-scheme": question.name, oninput: context.changed },
      h("legend", { dir: "auto" }, question.title, " ", required),
      this.aside,
      this.widget.element,
      this.note && h("label", { class: "note" }, h("span", { dir: "auto" }, question.free_response || gettext("Note")), this.note),
      this.clearer,
      this.error,
    );
  }

  lock() {
    this.element.classList.add("locked");
    for (const part of [this.widget.element, this.widget.surface, this.clearer, ...(this.widget.slots ?? [])]) if (part) part.inert = true;
  }

  freeze(frozen) {
    this.element.inert = frozen;
    for (const part of [this.widget.surface, ...(this.widget.slots ?? [])]) if (part) part.inert = frozen || this.widget.element.inert;
  }

  get open() {
    return !this.element.hidden && !this.widget.element.inert;
  }

  problem() {
    const value = this.widget.get();
    const missing = value === null ? this.question.required : value.length === 0 && !this.question.allows_empty;
    const strayNote = value === null && this.note && this.note.value.trim() && gettext("Choose an answer to go with what you wrote, or delete it.");
    return this.widget.problem?.() || strayNote || (missing ? gettext("This needs an answer.") : "");
  }
}

export class Form {
  #lifetime = new AbortController();

  constructor({ questions, layout, item, seed, swapped, onChange }) {
    Object.assign(this, { questions, layout, item, swapped });
    const context = { seed, several: questions.length > 1, signal: this.#lifetime.signal, item, widgetOf: (name) => this.block(name)?.widget };
    this.blocks = questions.map((question) => {
      const key = this.targetOf(question);
      const changed = () => {
        block.error.textContent = "";
        this.showAsked();
        onChange();
      };
      const about = item.about?.[question.name];
      const block = new Block(swapped ? turned(question) : question, { ...context, changed, about, text: about?.text ?? item.texts[key] ?? item.fields[key] ?? "" });
      for (const part of [block.element, block.widget.surface, ...(block.widget.slots ?? [])]) part?.addEventListener("focusin", () => (this.active = block));
      return block;
    });
    this.parts = withGrids(this.blocks, context);
  }

  targetOf(question) {
    return question.target_field || this.layout.fields[0].key;
  }

  /** A span scheme's text takes its field's place. Further schemes on that field each get a copy below. */
  mount(itemHost, questionHost) {
    const marking = new Set(this.blocks.filter((block) => block.widget.surface));
    const surface = (key) => {
      const owner = [...marking].find(({ question }) => this.targetOf(question) === key && !question.display_logic);
      marking.delete(owner);
      return owner?.widget.surface;
    };
    const fields = this.layout.fields.map((field) => {
      const pair = this.item.pairs?.find(({ keys }) => keys.includes(field.key));
      if (pair) return pair.keys[0] === field.key && showPair(pair, this.swapped, surface);
      if (this.blocks.some(({ widget, question }) => widget.takes === field.key && !question.display_logic)) return null;
      const body = surface(field.key) ?? (Object.hasOwn(this.item.fields, field.key) && showField(field, this.item));
      if (!body) return null; // its values stand under the steps
      for (const { question, widget } of this.blocks) if (this.targetOf(question) === field.key) widget.attach?.(body);
      return labelled(field.label, body);
    });
    if (this.item.pairs?.length) itemHost.closest(".workspace").classList.add("wide");
    const copies = [...marking].map((block) => (block.copy = labelled(block.question.title, block.widget.surface)));
    itemHost.replaceChildren(h("div", { class: `item-fields${this.layout.side_by_side ? " side-by-side" : ""}` }, fields, copies));
    const withTexts = (part) => {
      const questions = (part.rows ?? [part]).map((block) => block.question);
      const [above, below] = ["text_above", "text_below"].map((name) => passage(questions.find((each) => each[name])?.[name]));
      return [above, part.element, below].filter(Boolean);
    };
    questionHost.replaceChildren(...this.parts.flatMap(withTexts));
    for (const block of this.blocks) block.widget.set(null);
    this.showAsked();
  }

  close() {
    this.#lifetime.abort();
  }

  freeze(frozen) {
    for (const block of this.blocks) block.freeze(frozen);
  }

  block(name) {
    return this.blocks.find((block) => block.question.name === name);
  }

  fill({ values = {}, notes = {} }) {
    for (const [name, value] of Object.entries(values)) this.block(name)?.widget.set(value);
    for (const [name, text] of Object.entries(notes)) if (this.block(name)?.note) this.block(name).note.value = text;
    this.showAsked();
  }

  /** Like `fill`, but empties what the answer leaves out. */
  replace({ values, notes }) {
    const every = (read) => Object.fromEntries(this.questions.map(({ name }) => [name, read(name)]));
    this.fill({ values: every((name) => values[name] ?? null), notes: every((name) => notes[name] ?? "") });
  }

  /** Everything entered, including cleared and hidden answers: what a draft keeps. */
  entered(blocks = this.blocks) {
    const collect = (read, among) => Object.fromEntries(among.map((block) => [block.question.name, read(block)]));
    return {
      values: collect((block) => block.widget.get(), blocks),
      notes: collect((block) => block.note.value, blocks.filter((block) => block.note)),
    };
  }

  /** The answers to send, or null after pointing at what is wrong. */
  checked() {
    const shown = this.blocks.filter((block) => !block.element.hidden);
    for (const block of shown) block.error.textContent = block.problem();
    const faulty = shown.find((block) => block.error.textContent);
    if (faulty) {
      (faulty.widget.focus ? faulty.widget : faulty.element.querySelector("input, select, textarea, button"))?.focus();
      return null;
    }
    return this.given();
  }

  /** What is entered for the questions that are asked. */
  given() {
    const { values, notes } = this.entered(this.blocks.filter((block) => !block.element.hidden));
    const given = (entries) => Object.fromEntries(Object.entries(entries).filter(([, value]) => value !== null && value !== ""));
    return { values: given(values), notes: given(notes) };
  }

  showAsked() {
    const names = asked(this.questions, this.entered().values);
    for (const block of this.blocks) {
      block.element.hidden = !names.has(block.question.name);
      for (const part of [block.copy, ...(block.widget.slots ?? [])]) if (part) part.hidden = block.element.hidden;
      block.widget.refresh?.();
      if (block.clearer) block.clearer.hidden = block.widget.get() === null;
    }
  }

  /** Give a key to the label that has it, and say whether one did. */
  pressLabel(key) {
    for (const block of this.blocks.filter((each) => each.open && (!each.grid || each.grid.current === each))) {
      const label = block.question.labels.find((each) => each.key && each.key === key);
      if (!label) continue;
      this.active = block;
      block.widget.press(label);
      block.element.dispatchEvent(new Event("input"));
      block.grid?.move(1);
      return true;
    }
    return false;
  }

  /** The span editor that was last used, or else the first. */
  get editor() {
    return [this.active, ...this.blocks].find((block) => block?.open && block.widget.key)?.widget;
  }
}
