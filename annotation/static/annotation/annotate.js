// The annotation page: ties its buttons and keys to the session.
import { gettext, rightToLeft } from "../projects/language.js";
import { connect } from "./api.js";
import { tell } from "./courier.js";
import { TaskScreen, isAnswered } from "./screen.js";
import { byId, keyHint } from "./dom.js";
import { loadQuestions } from "./form.js";
import { freeKey, keysOfLabels, listen } from "./keyboard.js";
import { Outbox, outbox as realOutbox } from "./outbox.js";
import { pretend } from "./preview.js";
import { Session } from "./session.js";
import { Shelf } from "./storage.js";

const LETTERS = { accept: "a", skip: "s", flag: "f", hint: "h", instructions: "i", text: "t" };

const page = JSON.parse(byId("page").textContent);
const questions = await loadQuestions(page.questions);

const labelKeys = keysOfLabels(questions);
const keys = Object.fromEntries(Object.entries(LETTERS).map(([name, letter]) => [name, freeKey(letter, labelKeys)]));

const shelf = new Shelf(page.shelf, page.preview ? sessionStorage : localStorage);
const api = page.preview ? pretend(page.preview) : connect(page.api);
const outbox = page.preview ? new Outbox(new Shelf("preview", sessionStorage), () => api) : realOutbox;
const source = { api: page.api, shelf: page.shelf, project: page.project, page: location.pathname };
const screen = new TaskScreen({ ...page, questions, shelf, outbox, source, keys });
const session = new Session({ api, screen, outbox });

async function save() {
  const saving = session.save();
  await saving;
  if (saving && page.preview) tell("good", gettext("That answer is complete. A preview saves nothing."));
}

function openDialog(name) {
  byId(`${name}-dialog`).querySelector("form").reset();
  byId(`${name}-dialog`).showModal();
}

const actions = {
  save,
  back: () => session.back(),
  forward: () => session.forward(),
  help: () => byId("help-dialog").showModal(),
  instructions: () => byId("instructions")?.toggleAttribute("open"),
  text: () => screen.form.editor?.focusText(),
  hint: () => screen.task.hint_available && session.hint(),
  flag: () => openDialog("flag"),
  skip: () => (isAnswered(screen.task) ? session.forward() : openDialog("skip")),
  accept() {
    if (byId("accept").hidden) return;
    screen.accept();
    if (page.instant) save();
  },
};
const WITHOUT_TASK = ["back", "help", "instructions"];
const NEED_THE_SERVER = ["back", "skip", "flag"]; // and so does saving, which first checks the form
const [earlier, later] = rightToLeft ? ["ArrowRight", "ArrowLeft"] : ["ArrowLeft", "ArrowRight"];
const bindings = [
  ...Object.entries({ Enter: "save", "Ctrl+Enter": "save", [earlier]: "back", [later]: "forward", "?": "help" }),
  ...Object.entries(LETTERS).flatMap(([name, letter]) => [[keys[name], name], [`Alt+${letter}`, name]]),
];

function act(name) {
  if (screen.choice?.discards && session.unread) return; // a doubled Enter must not throw away what was typed
  if (screen.choice) ({ save: screen.choice.keep, accept: screen.choice.take })[name]?.();
  else if (!session.open || !(screen.task || WITHOUT_TASK.includes(name))) return;
  else if (NEED_THE_SERVER.includes(name)) session.whenConfirmed(actions[name]);
  else actions[name]();
}

listen({
  form: () => (session.open ? screen.form : null),
  labelKeys,
  shortcuts: new Map(bindings.map(([key, name]) => [key, () => act(name)])),
  instantKeys: new Set(page.instant ? [...labelKeys, keys.accept, `Alt+${LETTERS.accept}`] : []),
  save,
});

let pointerUsed = false; // arrow keys "click" a radio button too
document.addEventListener("pointerdown", () => (pointerUsed = true));
document.addEventListener("keydown", () => (pointerUsed = false));
document.addEventListener("click", ({ target, detail }) => {
  const action = target.closest("[data-action]")?.dataset.action;
  if (detail > 1 && action !== "back" && action !== "forward") return; // the second half of a double click
  if (action) act(action);
  else if (pointerUsed && session.open && target.type === "radio" && byId("save-on-click")?.checked) setTimeout(save);
});

for (const slot of document.querySelectorAll("[data-key-of]")) slot.replaceWith(keyHint(keys[slot.dataset.keyOf]));

for (const name of ["skip", "flag"]) {
  const form = byId(`${name}-dialog`).querySelector("form");
  form.addEventListener("submit", ({ submitter }) => {
    if (submitter?.name === "cancel") return;
    session[name](submitter?.value || form.elements.words.value.trim());
  });
}

/** Restore a switch from this browser, and store its changes. */
function remember(element, property, eventName) {
  if (!element) return;
  element[property] = shelf.get(element.id) ?? element[property];
  element.addEventListener(eventName, () => shelf.set(element.id, element[property]));
}
remember(byId("instructions"), "open", "toggle");
remember(byId("save-on-click"), "checked", "change");

const query = new URLSearchParams(location.search);
history.replaceState(null, "", location.pathname);
if (query.has("edited")) tell("info", gettext("The questions or the instructions have just been edited. Read them again before you go on."));
session.start(Number(query.get("request")));
