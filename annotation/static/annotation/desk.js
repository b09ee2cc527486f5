// What is on the annotator's screen: one task, its draft and its suggestions.
import { button, byId, h } from "./dom.js";
import { Form } from "./form.js";
import { Stopwatch } from "./stopwatch.js";
import { showSuggestion, showValue } from "./suggestions.js";

export const isAnswered = (task) => Object.keys(task.values ?? {}).length > 0;

export class Desk {
  task = null;
  choice = null; // while a question about the answer is open: { keep(), take() }
  stopwatch = new Stopwatch();

  constructor({ questions, layout, seed, shelf, keys, answered }) {
    Object.assign(this, { questions, layout, seed, shelf, keys, answered });
  }

  show(task) {
    this.form?.close();
    Object.assign(this, { task, form: null, accepted: [], touched: false });
    byId("workspace").hidden = !task;
    byId("workspace").dataset.item = task?.item.id ?? "";
    byId("no-work").hidden = Boolean(task);
    if (!task) return;

    const { questions, layout, seed } = this;
    this.form = new Form({ questions, layout, seed, item: task.item, onChange: () => this.keepDraft() });
    this.form.mount(byId("item"), byId("questions"));
    this.form.fill(task);
    const draft = this.shelf.get(`draft:${task.request}`);
    this.showSuggestions();
    if (draft) this.form.fill(draft);
    Object.assign(this, { accepted: draft?.accepted ?? [], touched: Boolean(draft) });
    this.stopwatch.restart(draft?.seconds);

    this.count(task.answered);
    byId("revising").hidden = !isAnswered(task);
    byId("hint").hidden = !task.hint_available;
    byId("hint-text").hidden = true;
    scrollTo({ top: Math.min(scrollY, byId("toolbar").offsetTop) });
    // With nothing but boxes to fill in, the first is ready for typing.
    if (questions.every(({ labels }) => !labels.length)) byId("questions").querySelector("input, textarea")?.focus();
  }

  count(answered) {
    this.answered = answered;
    byId("answered").textContent = answered.toLocaleString("en");
    byId("progress").value = answered;
  }

  showSuggestions() {
    const { suggestions, awaiting_suggestions } = this.task;
    for (const [name, suggestion] of Object.entries(suggestions)) {
      const block = this.form.block(name);
      if (!block || block.aside.firstChild) continue;
      block.aside.append(showSuggestion(block, suggestion));
      if (suggestion.locked) block.lock();
      const fills = suggestion.locked || (suggestion.prefill && !this.touched && !isAnswered(this.task));
      if (fills) this.form.fill({ values: { [name]: suggestion.label } });
    }
    byId("accept").hidden = !Object.keys(suggestions).length;
    byId("awaiting").hidden = !awaiting_suggestions;
  }

  accept() {
    const values = labelsOf(this.task.suggestions);
    this.accepted = Object.keys(values);
    this.form.fill({ values });
    this.keepDraft();
  }

  keepDraft() {
    this.touched = true;
    this.shelf.set(`draft:${this.task.request}`, { ...this.form.entered(), accepted: this.accepted, seconds: this.stopwatch.seconds });
  }

  /** The body for the API, or null when the form has a problem. */
  answer() {
    const given = this.form.checked();
    if (!given) return null;
    const { request, suggestions } = this.task;
    const accepted = this.accepted.filter((name) => name in suggestions && sameValue(given.values[name], suggestions[name].label));
    return { request, ...given, accepted, seconds: this.stopwatch.seconds, ...(isAnswered(this.task) && { revise: true }) };
  }

  /** Put two answers in the form's place. Resolves to true if the person takes the second. */
  async choose({ title, keep, take, rows }) {
    const takes = await new Promise((resolve) => {
      this.choice = { keep: () => resolve(false), take: () => resolve(true) };
      const actions = [button(keep, this.choice.keep, "primary", "Enter"), button(take, this.choice.take, "", this.keys.accept)];
      byId("resolution").replaceChildren(h("h2", {}, title), ...rows, h("div", { class: "actions" }, actions));
      this.showResolution(true);
    });
    this.choice = null;
    this.showResolution(false);
    return takes;
  }

  showResolution(shown) {
    byId("resolution").hidden = !shown;
    byId("answer").hidden = shown;
    if (shown) byId("resolution").focus();
    else byId("resolution").replaceChildren();
  }

  /** For each scheme in `others`: its question, this person's answer, and what `describe` makes of the other. */
  compare(mine, others, describe) {
    return Object.entries(others).flatMap(([name, other]) => {
      const block = this.form.block(name);
      if (!block) return [];
      return h("div", { class: "comparison" }, h("h3", { dir: "auto" }, block.question.title), captioned("Your answer", block, mine[name]), describe(block, other));
    });
  }
}

export const labelsOf = (suggestions) => Object.fromEntries(Object.entries(suggestions).map(([name, { label }]) => [name, label]));
export const captioned = (caption, block, value) => h("div", { class: "row" }, h("span", { class: "field-label" }, caption), showValue(block, value));

function sameValue(a, b) {
  const parts = (value) => [value].flat().map((part) => JSON.stringify(part?.label ? [part.start, part.end, part.label] : part)).sort();
  return parts(a).join() === parts(b).join();
}
