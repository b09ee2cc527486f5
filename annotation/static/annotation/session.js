// The annotator's way through the queue: next, save, back, skip.
import { gettext } from "../projects/language.js";
import { persist, tell } from "./courier.js";
import { captioned, isAnswered, labelsOf } from "./screen.js";
import { button, byId, h, pause } from "./dom.js";
import { UNREAD_MS } from "./keyboard.js";
import { differing, merged } from "./revisions.js";
import { showSuggestion } from "./suggestions.js";

// An item stays at least this long after it is saved, so a doubled key press or click cannot reach the next one.
const DOUBLE_PRESS_MS = 70;
// A reply that comes within that time needs no item ahead. After so many in a row, the server is spared finding one.
const QUICK_REPLIES = 3;
const IDLE_POLL_MS = 2000;
const MODEL_POLL_MS = 1000;
const MODEL_POLLS = 120;

export class Session {
  busy = false;
  trail = []; // answered requests, newest first
  place = -1; // in the trail; -1 is the present item
  arrivedAt = -Infinity; // when a save or a skip last changed the screen
  quickReplies = 0;
  early = null; // while the item ahead is shown and the last answer is on its way: { waiting }, an action asked for meanwhile

  constructor({ api, screen, outbox }) {
    Object.assign(this, { api, screen, outbox });
  }

  get unread() {
    return performance.now() - this.arrivedAt < UNREAD_MS;
  }

  get wantsAhead() {
    return this.quickReplies < QUICK_REPLIES;
  }

  /** Whether the form takes input. */
  get open() {
    return !this.busy || (this.early !== null && !this.early.waiting);
  }

  /** Do it now, or on the item ahead, once the server has confirmed that item. */
  whenConfirmed(action) {
    if (!this.early) return action();
    this.early.waiting = action;
    this.screen.form.freeze(true);
    byId("held-up").hidden = false;
  }

  /** One thing at a time: input that comes meanwhile is dropped, never saved up for an item not yet seen. */
  async exclusively(work) {
    if (this.busy) return;
    this.setBusy(true);
    let then;
    try {
      then = await work();
    } catch (error) {
      tell("bad", h("span", { dir: "auto" }, error.message), button(gettext("Reload"), () => location.reload(), "small quiet"));
      if (error.status === undefined) throw error;
    } finally {
      this.setBusy(false);
    }
    await then?.waiting?.();
  }

  setBusy(busy) {
    this.busy = busy;
    byId("workspace").setAttribute("aria-busy", busy);
    byId("held-up").hidden = true;
  }

  /** `request` names an earlier answer to open. */
  start(request) {
    return this.exclusively(async () => {
      await persist(() => this.outbox.sendWaiting());
      const earlier = request && (await this.api.get(`requests/${request}`).catch((error) => tell("bad", error.message)));
      if (earlier && isAnswered(earlier)) {
        Object.assign(this, { trail: [{ request }], place: 0 });
        return this.show(earlier);
      }
      await this.goTo(-1);
      if (earlier && this.screen.task?.request !== request) tell("warn", gettext("That item was skipped, or is no longer yours to label, so it cannot be opened."));
    });
  }

  show(task) {
    if (task && this.screen.isBehind(task)) return this.reload(task);
    this.screen.show(task);
    byId("forward").disabled = this.place < 0;
    clearTimeout(this.idle);
    if (task?.awaiting_suggestions) this.awaitSuggestions(task);
    if (task) return void (byId("no-work-reason").textContent = "");
    this.idle = setTimeout(() => this.lookForWork(), IDLE_POLL_MS);
    if (!document.hidden) this.explainNoWork();
  }

  /** Fetch the page again, for the questions' new wording, and come back to this task. */
  reload(task) {
    this.screen.show(null);
    byId("no-work").hidden = true;
    location.replace(`?edited${isAnswered(task) ? `&request=${task.request}` : ""}`);
  }

  /** The present item, or null. Being refused work is no fault: `explainNoWork` gives the cause. */
  next() {
    return this.api.post("next", { ahead: this.wantsAhead }).catch((error) => (error.status === 409 ? null : Promise.reject(error)));
  }

  async explainNoWork() {
    const { reason, answered, go_to } = await this.api.get("no-work").catch((error) => ({ reason: error.message }));
    const line = byId("no-work-reason");
    if (this.screen.task) return;
    if (go_to) {
      clearTimeout(this.idle);
      byId("no-work").hidden = true;
      return location.replace(go_to);
    }
    if (line.textContent !== reason) line.textContent = reason;
    this.screen.count(answered ?? this.screen.answered);
  }

  async lookForWork() {
    // A hidden tab takes no work, which would only keep it from others.
    const task = document.hidden ? null : await this.next().catch(() => null);
    if (!this.screen.task) this.show(this.busy ? null : task);
  }

  /** Ask about the task on screen until `done` says so. It never holds up the page. */
  async poll(task, ask, done) {
    for (let polls = 0; polls < MODEL_POLLS && this.screen.task === task; polls += 1) {
      const reply = this.busy ? null : await ask().catch((error) => (error.retryable ? null : { refusal: error.message }));
      if (this.screen.task !== task || (reply && done(reply))) return;
      await pause(MODEL_POLL_MS);
    }
    if (this.screen.task === task) done({ refusal: gettext("The model has not answered.") });
  }

  async awaitSuggestions(task) {
    await pause(MODEL_POLL_MS / 2);
    await this.poll(task, () => this.api.get(`requests/${task.request}`), ({ suggestions, awaiting_suggestions }) => {
      Object.assign(task, { suggestions: suggestions ?? task.suggestions, awaiting_suggestions });
      this.screen.showSuggestions();
      return !awaiting_suggestions;
    });
  }

  async hint() {
    const { task } = this.screen;
    const box = byId("hint-text");
    Object.assign(box, { hidden: false, textContent: gettext("Asking the model for a hint…") });
    await this.poll(task, () => this.api.post("hints", { request: task.request }), ({ hint, pending, refusal }) => {
      if (!pending) box.textContent = hint ?? refusal ?? gettext("There is no hint for this item.");
      return !pending;
    });
  }

  save() {
    const answer = this.open && this.screen.answer();
    if (!answer) return;
    if (this.unread && !this.screen.touched) return tell("info", gettext("This item has only just appeared, so it was not saved. Save again once you have read it."));
    if (this.early) {
      this.screen.holdAhead(answer);
      return this.whenConfirmed(() => this.saveUnlessSuggested(answer.seconds));
    }
    return this.exclusively(() => {
      tell();
      return this.submit(answer);
    });
  }

  /** The server now counts a suggestion as seen, so an answer that was given before it came is not sent unasked. */
  saveUnlessSuggested(seconds) {
    this.screen.stopwatch.restart(seconds); // the wait for the server was no work on this item
    if (!Object.keys(this.screen.task.suggestions).length) return this.save();
    tell("info", gettext("A model’s answer to this item has just arrived. Save again once you have read it."));
  }

  async submit(answer) {
    this.screen.keepDraft();
    const { task } = this.screen;
    let reply, settled;
    const sending = this.deliver(this.screen.entry("answers", answer), gettext("Your answer is not saved yet"));
    sending.catch(() => {}).then(() => (settled = true));
    await pause(DOUBLE_PRESS_MS);
    this.quickReplies = settled ? this.quickReplies + 1 : 0;
    const early = !settled && task.ahead && !answer.revise && this.showAhead(task.ahead);
    try {
      reply = await sending.finally(() => (this.early = null));
    } catch (error) {
      if (early) await this.comeBack(task, answer);
      if (![404, 409].includes(error.status)) throw Object.assign(error, { message: `${gettext("Not saved.")} ${error.message}` });
      return this.settleConflict(answer, error);
    }
    if (early && !reply.feedback) return this.confirm(reply.next, early);
    if (early) await this.comeBack(task, answer);
    if (reply.feedback && (await this.takesModels(answer, reply.feedback))) {
      const theirs = labelsOf(reply.feedback);
      this.screen.accepted = Object.keys(theirs);
      const values = { ...answer.values, ...theirs };
      return this.revise({ ...answer, version: reply.version }, { ...answer, values }, { accepted: this.screen.accepted });
    }
    await this.moveOn(reply);
  }

  showAhead(ahead) {
    if (this.screen.isBehind(ahead)) return null;
    this.screen.showAhead(ahead);
    this.arrivedAt = performance.now();
    return (this.early = {});
  }

  /** Resolves to `early` if the item ahead is the one that the server gave. */
  async confirm(next, early) {
    if (this.screen.confirm(next)) {
      this.screen.form.freeze(false);
      if (next.awaiting_suggestions) this.awaitSuggestions(next);
      return early;
    }
    if (this.screen.touched || !this.unread) tell("info", gettext("The item that was on screen is no longer yours to label, so nothing was saved for it. Your earlier answers are saved."));
    this.show(next);
    await this.settle();
  }

  /** From the item ahead, back to the one whose answer needs the person. */
  comeBack(task, answer) {
    this.screen.show(task);
    this.screen.form.replace(answer);
    return this.settle();
  }

  /** The item has changed unasked. A key that comes now was meant for the last one, so stay busy for a moment. */
  settle() {
    this.arrivedAt = performance.now();
    return pause(UNREAD_MS);
  }

  /** Put `wanted` in the form, and save it in place of `saved`. */
  revise(saved, wanted, more) {
    Object.assign(this.screen.task, { values: saved.values, notes: saved.notes });
    this.screen.startFrom(saved);
    this.screen.form.replace(wanted);
    this.screen.keepDraft();
    const answer = this.screen.answer();
    return answer && this.submit({ ...answer, ...more });
  }

  /** Send by way of the outbox, so that a reload or a closed tab loses nothing, and wait for the reply. */
  async deliver(fresh, unsaved) {
    const { outbox } = this;
    const { form } = this.screen;
    outbox.attended.add(fresh.id);
    const entry = outbox.put({ ...fresh, body: { ...fresh.body, ahead: this.wantsAhead } });
    this.screen.releaseAhead();
    const meanwhile = outbox.keeps(entry.id) ? gettext("%(unsaved)s, but it is kept in this browser.", { unsaved }) : gettext("%(unsaved)s. Keep this page open.", { unsaved });
    form.freeze(true); // an edit made while it is on its way would be lost
    try {
      return await persist(() => outbox.send(entry), meanwhile);
    } catch (error) {
      if (error.retryable) outbox.hold(entry, gettext("You stopped sending it."));
      throw error;
    } finally {
      form.freeze(false);
    }
  }

  takesModels(answer, feedback) {
    const describe = (block) => [captioned(gettext("Your answer"), block, answer), showSuggestion(block, feedback[block.question.name], { open: true })];
    const rows = this.screen.compare(Object.keys(feedback), describe);
    return this.screen.choose({ title: gettext("Saved. The model disagrees"), keep: gettext("Keep mine"), take: gettext("Take the model’s"), rows });
  }

  /** Saving anyway changes only what this person changed, so the rest of the other tab's answer stays. */
  async settleConflict(answer, error) {
    const { screen } = this;
    const saved = await persist(() => this.api.get(`requests/${screen.task.request}`)).catch(() => ({}));
    if (!isAnswered(saved) || (answer.revise && saved.version === answer.version)) {
      tell("bad", h("span", { dir: "auto" }, `${gettext("An answer of yours was not saved.")} ${error.message}`));
      return this.goTo(-1);
    }
    const { questions, base } = screen;
    const wanted = merged(questions, base, answer, saved);
    const names = [...differing(questions, base, saved), ...differing(questions, saved, wanted)];
    const rows = screen.compare(names, (block) => [captioned(gettext("Saved now"), block, saved), captioned(gettext("With your changes"), block, wanted)]);
    const words = answer.revise
      ? { title: gettext("This answer was changed while you had it open, perhaps in another tab"), take: gettext("Save my changes") }
      : { title: gettext("You have already answered this item, perhaps in another tab"), take: gettext("Replace it") };
    this.arrivedAt = performance.now();
    if (await screen.choose({ ...words, keep: gettext("Keep the saved answer"), rows, discards: true })) return this.revise(saved, wanted);
    this.outbox.discard(screen.entry("answers"));
    await this.goTo(Math.max(this.place - 1, -1));
    this.arrivedAt = performance.now();
  }

  /** After a revision, on to the item that came after it. */
  async moveOn({ next }) {
    if (this.screen.task.qualifying && next && !next.qualifying) tell("good", gettext("The qualifying round is over, and you are in. This is your first real item."));
    if (this.place > 0) await this.goTo(this.place - 1);
    else {
      this.place = -1;
      this.show(next);
    }
    this.arrivedAt = performance.now();
  }

  async goTo(place) {
    const task = await persist(() => (place < 0 ? this.next() : this.api.get(`requests/${this.trail[place].request}`)));
    this.place = place;
    this.show(task);
  }

  back() {
    return this.exclusively(async () => {
      if (this.place < 0) this.trail = [];
      if (this.place + 1 >= this.trail.length) {
        const before = this.trail.length ? `?before=${this.trail.at(-1).request}` : "";
        this.trail.push(...(await persist(() => this.api.get(`history${before}`))).results);
      }
      if (this.place + 1 >= this.trail.length) return tell("info", gettext("You have no earlier answer."));
      tell();
      await this.goTo(this.place + 1);
    });
  }

  forward() {
    if (this.place < 0) return;
    return this.exclusively(async () => {
      tell();
      await this.goTo(this.place - 1);
    });
  }

  skip(reason) {
    return this.exclusively(async () => {
      tell();
      const entry = this.screen.entry("skips", { reason });
      try {
        await this.moveOn(await this.deliver(entry, gettext("Your skip is not saved yet")));
      } catch (error) {
        this.outbox.remove(entry.id); // the item is still on screen, or no longer this person's to skip
        if (error.status !== 409) throw Object.assign(error, { message: `${gettext("Not skipped.")} ${error.message}` });
        tell("warn", `${gettext("Not skipped.")} ${error.message}`);
        await this.goTo(-1);
      }
    });
  }

  /** A flag holds nothing up: if it does not get through, the outbox shows it and tries again. */
  flag(comment) {
    const entry = this.screen.entry("flags", { comment });
    const sent = () => this.busy || tell("good", gettext("Flagged item %(item)s for the reviewers.", { item: entry.item }));
    this.outbox.send(this.outbox.put({ ...entry, id: `${entry.id}:${comment}` })).then(sent, () => {});
  }
}
