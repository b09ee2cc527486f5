// The review page: the annotators' own form, which starts from their answers.
import { byId, keyHint } from "./dom.js";
import { Form, loadQuestions } from "./form.js";
import { freeKey, keysOfLabels, listen, UNREAD_MS } from "./keyboard.js";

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

const decide = () => decision.requestSubmit();
decision.addEventListener("submit", (event) => {
  // The second half of a doubled press must not decide a case that nobody has read.
  const given = (touched || performance.now() - openedAt > UNREAD_MS) && form.checked();
  if (given) decision.elements.value.value = JSON.stringify(given.values[name]);
  else event.preventDefault();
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
