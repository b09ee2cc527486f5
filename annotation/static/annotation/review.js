// The review page: the annotators' own form, which starts from their answers.
import { byId, keyHint } from "./dom.js";
import { Form, loadQuestions } from "./form.js";
import { freeKey, keysOfLabels, listen, UNREAD_MS } from "./keyboard.js";
import { Shelf } from "./storage.js";

const USE_KEYS = "qwer";

const page = JSON.parse(byId("page").textContent);
const questions = await loadQuestions([page.question]);
const { name, one_label, has_parts } = page.question;
const labelKeys = keysOfLabels(questions);
const openedAt = performance.now();
let touched = false;
const form = new Form({ ...page, questions, seed: 0, onChange: touch });
const decision = byId("decision");

/** The event makes the browser ask before an edited decision is left behind. */
function touch() {
  touched = true;
  decision.elements.value.dispatchEvent(new Event("input", { bubbles: true }));
}

const use = (value) => form.fill({ values: { [name]: value } });
const distinct = (parts) => [...new Map(parts.map((part) => [JSON.stringify(part), part])).values()];

/** With no majority, a list starts from the parts that everyone gave. */
function commonGround([first, ...rest]) {
  if (!first || !has_parts) return null;
  return first.filter((part) => rest.every((answer) => answer.some((other) => JSON.stringify(other) === JSON.stringify(part))));
}

form.mount(byId("item"), byId("questions"));
use(page.start ?? commonGround(page.answers));

// A decision is kept in the browser from when it is sent until the server is seen to have it.
const { user, joined } = document.body.dataset;
const sent = new Shelf(`decisions:${user}@${joined}`);
const { note, seen } = decision.elements;
for (const stored of page.own_decisions) {
  const kept = sent.get(stored.case);
  if (kept && stored.id > kept.after && stored.note === kept.note) sent.remove(stored.case);
}
if (byId("restored")) restore(sent.get(page.case));
else sent.remove(page.case); // the server has sent it back with a conflict

function restore(kept) {
  if (!kept) return;
  const changed = kept.seen !== seen.value;
  use(kept.value);
  note.value = kept.note;
  if (page.standing) seen.value = kept.seen; // so that the server asks before a newer decision is replaced
  byId("restored").hidden = false;
  byId("restored-changed").hidden = !changed;
  byId("discard").addEventListener("click", () => {
    sent.remove(page.case);
    location.reload();
  });
}

function keep(value) {
  const entered = { value, note: note.value.trim() };
  if (JSON.stringify(entered) === JSON.stringify(page.standing)) sent.remove(page.case);
  else sent.set(page.case, { ...entered, seen: seen.value, after: page.own_decisions[0]?.id ?? 0 });
}

const decide = () => decision.requestSubmit();
decision.addEventListener("submit", (event) => {
  // The second half of a doubled press must not decide a case that nobody has read.
  const given = (touched || performance.now() - openedAt > UNREAD_MS) && form.checked();
  if (!given) return event.preventDefault();
  decision.elements.value.value = JSON.stringify(given.values[name]);
  keep(given.values[name]);
});

const shortcuts = new Map([
  ["Enter", decide],
  ["Ctrl+Enter", decide],
  ["ArrowRight", () => byId("later").click()],
  ["ArrowLeft", () => history.back()],
  [freeKey("t", labelKeys), () => form.editor?.focusText()],
]);
for (const button of document.querySelectorAll("[data-use]")) {
  const all = button.dataset.use === "all";
  button.addEventListener("click", () => {
    touch();
    use(all ? distinct(page.answers.flat()) : page.answers[button.dataset.use]);
  });
  const letter = all ? "a" : USE_KEYS[button.dataset.use];
  if (!letter) continue;
  shortcuts.set(freeKey(letter, labelKeys), () => button.click());
  button.append(keyHint(freeKey(letter, labelKeys)));
}
listen({ form: () => form, labelKeys, shortcuts, instantKeys: one_label ? labelKeys : new Set(), save: decide });
