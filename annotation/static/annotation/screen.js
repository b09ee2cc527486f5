// What is on the annotator's screen: one task, its draft and its suggestions.
import { gettext, grouped } from "../projects/language.js";
import { button, byId, h, hashOf } from "./dom.js";
import { Form } from "./form.js";
import { AUTHOR, entryId } from "./outbox.js";
import { differing, sameValue } from "./revisions.js";
import { Stopwatch } from "./stopwatch.js";
import { showSuggestion, showValue } from "./suggestions.js";

const UNSAVED_CHANGE = gettext("You changed it, and did not save the change.");
const UNFITTING = gettext("This question has changed, and part of your saved answer no longer fits it. Saving keeps only what is shown.");
const UNSENT_AHEAD = gettext("You gave it while your last answer was on its way. If the item is still yours, open it and save again.");

export const isAnswered = (task) => Object.keys(task.values ?? {}).length > 0;

/** The part of a task that the form is built from, which is all that is known of the item ahead. */
const formOf = ({ item, swapped, schemes, codebook, earlier_values }) => JSON.stringify([item, swapped, schemes, codebook, earlier_values]);
const draftAhead = ({ item }) => `draft:ahead:${item.id}`;
const fits = (draft, task) => draft && (draft.text === undefined || (draft.text === textOf(task) && draft.schemes.every((name) => task.schemes.includes(name))));
const textOf = ({ item }) => hashOf(JSON.stringify(item.fields)); // a corrected item keeps its id

export class TaskScreen {
  task = null;
  base = null; // the saved answer that the form started from: { version, values, notes }
  choice = null; // while a question about the answer is open: { keep(), take(), discards }
  stopwatch = new Stopwatch();

  constructor({ questions, codebook, layout, seed, shelf, outbox, source, keys, answered }) {
    Object.assign(this, { questions, codebook, layout, seed, shelf, outbox, source, keys, answered });
  }

  show(task) {
    this.form?.close();
    Object.assign(this, { task, form: null, accepted: [], touched: false });
    this.outbox.attended = new Set(task ? [entryId("answers", task.request)] : []);
    this.outbox.changed();
    this.showRound(task?.qualifying);
    byId("revising").hidden = !task || !isAnswered(task);
    byId("unsaved").hidden = true;
    byId("workspace").hidden = !task;
    byId("workspace").dataset.item = task?.item.id ?? "";
    byId("no-work").hidden = Boolean(task);
    if (!task) return;

    const { layout, seed } = this;
    const asked = this.questions.filter(({ name }) => task.schemes.includes(name));
    const questions = asked.length > 1 ? asked : asked.map((question) => ({ ...question, required: true }));
    this.form = new Form({ questions, layout, seed, item: task.item, swapped: task.swapped, onChange: () => this.keepDraft() });
    this.form.mount(byId("item"), byId("questions"));
    this.form.fill({ values: task.earlier_values });
    this.form.fill(task);
    this.markUnfitting();
    const drafts = [this.outbox.answerTo(task.request)?.draft, ...[this.draftName, draftAhead(task)].map((name) => this.shelf.get(name))];
    const draft = drafts.find((each) => fits(each, task));
    this.showSuggestions();
    if (draft) {
      this.form.fill(draft);
      for (const request of [task.request, draftAhead(task)]) this.outbox.takeOver(request, draft.author);
    }
    Object.assign(this, { accepted: draft?.accepted ?? [], touched: Boolean(draft) });
    this.startFrom(draft?.base ?? task);
    this.stopwatch.restart(draft?.seconds);
    if (draft) this.keepDraft();

    this.count(task.answered);
    byId("hint").hidden = !task.hint_available;
    byId("hint-text").hidden = true;
    scrollTo({ top: Math.min(scrollY, byId("toolbar").offsetTop) });
    // With nothing but boxes to fill in, the first is ready for typing.
    if (questions.every(({ labels }) => !labels.length)) byId("questions").querySelector("input, textarea")?.focus();
  }

  /** Show the item ahead. It has no request and no suggestion until `confirm`. */
  showAhead(ahead) {
    const { attended } = this.outbox; // the answer that is on its way
    this.show({ ...ahead, request: null, suggestions: {}, values: {}, notes: {}, answered: this.answered });
    this.outbox.attended = attended;
    this.outbox.changed();
  }

  /** Complete the item ahead with the server's task, leaving what has been entered. False if it is another item. */
  confirm(task) {
    if (!task || formOf(task) !== formOf(this.task)) return false;
    this.task = task;
    this.outbox.attended = new Set([entryId("answers", task.request)]);
    this.showSuggestions();
    this.showRound(task.qualifying);
    this.count(task.answered);
    byId("hint").hidden = !task.hint_available;
    if (this.touched) this.keepDraft();
    return true;
  }

  /** An answer to the item ahead cannot be sent yet, so it waits in the outbox in case the page is left. */
  holdAhead(answer) {
    const entry = { ...this.entry("answers", answer), id: entryId("answers", draftAhead(this.task)), ahead: draftAhead(this.task) };
    this.outbox.attended.add(entry.id);
    this.outbox.put({ ...entry, held: UNSENT_AHEAD });
  }

  /** The item has now been answered or skipped in the usual way. */
  releaseAhead() {
    const entry = this.outbox.answerTo(draftAhead(this.task));
    if (fits(entry?.draft, this.task)) this.outbox.remove(entry.id);
  }

  get draftName() {
    return this.task.request === null ? draftAhead(this.task) : `draft:${this.task.request}`;
  }

  /** Whether the task's questions have been added or edited since this page was loaded. */
  isBehind(task) {
    return Object.entries(task.codebook).some(([name, version]) => !(this.codebook[name] >= version));
  }

  startFrom({ version, values, notes }) {
    this.base = { version, values, notes };
  }

  showRound(round) {
    byId("round").hidden = !round;
    if (round) byId("round-place").textContent = gettext("Qualifying round: question %(number)s of %(length)s.", round);
    if (round) byId("round-needed").textContent = round.needed;
  }

  count(answered) {
    this.answered = answered;
    byId("answered").textContent = grouped(answered);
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

  /** A question may have been edited so that its form cannot hold all of the saved answer. */
  markUnfitting() {
    const { values } = this.form.entered();
    for (const { question, error } of this.form.blocks) {
      const saved = this.task.values?.[question.name];
      if (saved != null && !sameValue(question, saved, values[question.name])) error.textContent = UNFITTING;
    }
  }

  keepDraft() {
    this.touched = true;
    const { accepted, base, stopwatch } = this;
    this.shelf.remove(draftAhead(this.task));
    const ahead = this.task.request === null && { text: textOf(this.task), schemes: this.task.schemes };
    this.draft = { ...this.form.entered(), accepted, base, seconds: stopwatch.seconds, author: AUTHOR, ...ahead };
    this.shelf.set(this.draftName, this.draft);
    this.markUnsaved();
  }

  /** A change to a saved answer waits in the outbox, so that it shows wherever the person goes. */
  markUnsaved() {
    if (!isAnswered(this.task)) return;
    const given = this.form.given();
    const entry = this.entry("answers", given);
    byId("unsaved").hidden = !differing(this.questions, this.task, given).length;
    if (byId("unsaved").hidden) this.outbox.discard(entry);
    else this.outbox.put({ ...entry, held: UNSAVED_CHANGE });
  }

  /** An entry for the outbox about the item on screen. */
  entry(path, body) {
    const { request, item, swapped } = this.task;
    const read = path === "answers" && { codebook: this.codebook, swapped }; // an answer belongs to the wording and order on screen
    const sent = { request, ...body, ...read };
    return { id: entryId(path, request), author: AUTHOR, path, body: sent, item: item.id, ...this.source, ...(read && { draft: this.draft }) };
  }

  /** The body for the API, or null when the form has a problem. */
  answer() {
    const given = this.form.checked();
    if (!given) return null;
    const { suggestions } = this.task;
    const accepted = this.accepted.filter((name) => name in suggestions && name in given.values && sameValue(this.form.block(name).question, given.values[name], suggestions[name].label));
    const revision = isAnswered(this.base) && { revise: true, version: this.base.version };
    return { ...given, accepted, seconds: this.stopwatch.seconds, ...revision };
  }

  /** Put two answers in the form's place. Resolves to true if the person takes the second. */
  async choose({ title, keep, take, rows, discards }) {
    const takes = await new Promise((resolve) => {
      this.choice = { keep: () => resolve(false), take: () => resolve(true), discards };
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

  /** For each of these schemes: its question, and the rows that `describe` makes for it. */
  compare(names, describe) {
    const blocks = this.form.blocks.filter(({ question }) => names.includes(question.name));
    return blocks.map((block) => h("div", { class: "comparison" }, h("h3", { dir: "auto" }, block.question.title), describe(block)));
  }
}

export const labelsOf = (suggestions) => Object.fromEntries(Object.entries(suggestions).map(([name, { label }]) => [name, label]));

export function captioned(caption, block, { values, notes }) {
  const { name } = block.question;
  const note = notes[name] && h("bdi", { class: "literal small" }, notes[name]);
  return h("div", { class: "row" }, h("span", { class: "field-label" }, caption), showValue(block, values[name]), note);
}
