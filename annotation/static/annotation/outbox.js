// A person's answers, skips and flags that the server does not have yet. They stay in the browser until it does.
//
// An entry has an `id`, the `path` and `body` to post, and where it came from: `item`, `project`, and that project's
// `api`, Label `page` and `shelf`. It is sent by itself, unless `held` says why it waits for the person.
// Each loaded page is the `author` of its own entries, so one tab never replaces another's. An answer carries its `draft`,
// and one to the item ahead, which has no request yet, carries that draft's name as `ahead`.
import { gettext } from "../projects/language.js";
import { connect } from "./api.js";
import { Shelf } from "./storage.js";

export class Outbox extends EventTarget {
  attended = new Set(); // ids that this page shows and sends by itself
  trouble = ""; // why the last call did not get through
  #unstored = new Map(); // what the browser's storage had no room for
  #sending = new Map();

  constructor(shelf, connect) {
    super();
    Object.assign(this, { shelf, connect });
  }

  get entries() {
    const stored = this.shelf.all().filter(({ id }) => !this.#unstored.has(id));
    return [...stored, ...this.#unstored.values()].sort((a, b) => a.at - b.at);
  }

  /** Whether the entry would outlive this page. */
  keeps(id) {
    return !this.#unstored.has(id);
  }

  put(entry) {
    const dated = { at: Date.now(), ...entry };
    if (this.shelf.set(entry.id, dated)) this.#unstored.delete(entry.id);
    else this.#unstored.set(entry.id, dated);
    this.changed();
    return dated;
  }

  /** Leave it to the person, unless another tab has sent or replaced it meanwhile. */
  hold(entry, why) {
    if (this.entries.some(({ id, at }) => id === entry.id && at === entry.at)) this.put({ ...entry, held: why });
  }

  remove(id) {
    this.shelf.remove(id);
    this.#unstored.delete(id);
    this.changed();
  }

  /** Remove an entry, and with an answer or a skip, all that was entered for that item. */
  discard({ id, path, body, shelf, author, ahead }) {
    this.remove(id);
    if (path === "flags") return;
    this.remove(entryId("answers", body.request, author));
    new Shelf(shelf, this.shelf.storage).remove(ahead ?? `draft:${body.request}`);
  }

  answerTo(request, author) {
    return this.entries.find(({ id }) => id === entryId("answers", request, author));
  }

  /** Make this entry's draft the one that its item opens with. */
  restore({ body, shelf, draft, ahead }) {
    new Shelf(shelf, this.shelf.storage).set(ahead ?? `draft:${body.request}`, draft);
  }

  /** This page goes on from that author's draft, so the answer that waits with it becomes its own. */
  takeOver(request, author) {
    const entry = author !== AUTHOR && this.answerTo(request, author);
    if (!entry?.held) return;
    this.put({ ...entry, id: entryId("answers", request), author: AUTHOR });
    this.remove(entry.id);
  }

  /** One attempt, which resolves to the server's reply. The server stores a repeat once. */
  send(entry) {
    if (!this.#sending.has(entry.id)) this.#sending.set(entry.id, this.#post(entry).finally(() => this.#sending.delete(entry.id)));
    return this.#sending.get(entry.id);
  }

  async #post(entry) {
    try {
      const reply = await this.connect(entry.api).post(entry.path, entry.body);
      this.trouble = "";
      this.discard(entry);
      return reply;
    } catch (error) {
      this.trouble = error.retryable ? error.message : "";
      if (!error.retryable) this.hold(entry, gettext("When it was sent, the server said: %(reason)s", { reason: error.message }));
      this.changed();
      throw error;
    }
  }

  /** Send what waits, oldest first. It rejects if the server cannot be reached. */
  async sendWaiting(among = this.entries) {
    for (const entry of among.filter(({ id, held }) => !held && !this.attended.has(id))) {
      await this.send(entry).catch((error) => error.retryable && Promise.reject(error));
    }
  }

  changed() {
    this.dispatchEvent(new Event("change"));
  }
}

export const AUTHOR = Math.random().toString(36).slice(2);
export const entryId = (path, request, author = AUTHOR) => `${path}:${request}:${author}`;

// The time tells apart two sites that have used one address and the same ids.
const { user = "nobody", joined } = document.body.dataset;
export const outbox = new Outbox(new Shelf(`outbox:${user}@${joined}`), connect);
export const everyonesEntries = () => new Shelf("outbox").all();
