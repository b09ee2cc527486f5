// On every page: sends what waits in the outbox, and lists what is not saved yet.
import { gettext, phrase } from "../projects/language.js";
import { button, byId, h } from "./dom.js";
import { everyonesEntries, outbox } from "./outbox.js";
import { unsavedRow } from "./unsaved_row.js";

const RETRY_MS = 4000;
const ON_ITS_WAY_MS = 2000; // until then, a new entry is left to the tab that made it
const UNSAVED = {
  answers: gettext("Your answer to item %(item)s in %(project)s is not saved."),
  skips: gettext("Your skip of item %(item)s in %(project)s is not saved."),
  flags: gettext("Your flag on item %(item)s in %(project)s is not saved."),
};

const isOverdue = ({ at }) => Date.now() - at > ON_ITS_WAY_MS;
const sendQuietly = (entries) => outbox.sendWaiting(entries).catch(() => {}); // the list gives the cause

function inWords(value) {
  if (Array.isArray(value)) return value.map(inWords).join(", ") || gettext("none");
  if (value == null || typeof value !== "object") return String(value);
  const { label, start, end, ...rest } = value;
  const isSpan = label !== undefined && end !== undefined;
  const parts = Object.entries(isSpan ? rest : value).map(([key, part]) => `${key} ${inWords(part)}`).join(", ");
  return isSpan ? `${label} (${start}–${end}${parts && `, ${parts}`})` : `(${parts})`;
}

function typed({ values = {}, notes = {}, reason, comment }) {
  const answers = Object.entries(values).map(([name, value]) => `${name}: ${inWords(value)}${notes[name] ? ` (${notes[name]})` : ""}`);
  return reason ?? comment ?? answers.join("\n");
}

function row(entry) {
  const kept = outbox.keeps(entry.id) ? gettext("It is kept in this browser, and sent as soon as possible.") : gettext("Keep this page open until it is sent.");
  const open = h("a", { class: "button small", href: `${entry.page}?request=${entry.body.request ?? ""}`, onclick: () => outbox.restore(entry) }, gettext("Open"));
  const again = button(gettext("Send now"), () => sendQuietly([outbox.put({ ...entry, held: null })]), "small");
  return unsavedRow({
    tone: entry.held ? "bad" : "warn",
    title: phrase(UNSAVED[entry.path], { item: h("bdi", {}, entry.item), project: h("bdi", {}, entry.project) }),
    detail: entry.held || `${outbox.trouble} ${kept}`,
    texts: [typed(entry.body)],
    remedy: entry.held && entry.path === "answers" ? open : again,
    discard: () => outbox.discard(entry),
  });
}

let drawn = "";

function draw() {
  const mine = outbox.entries.filter((entry) => !outbox.attended.has(entry.id) && (entry.held || outbox.trouble || isOverdue(entry)));
  const others = everyonesEntries().length - outbox.shelf.all().length;
  const state = JSON.stringify([mine, others, outbox.trouble]);
  if (state === drawn) return;
  drawn = state;
  const whose = document.body.dataset.user ? gettext("This browser holds unsaved work of another account.") : gettext("This browser holds unsaved work of an account that is signed out.");
  const aside = h("p", { class: "notice warn" }, `${whose} ${gettext("It is kept until that person signs in here again.")}`);
  byId("outbox").replaceChildren(...mine.map(row), ...(others ? [aside] : []));
}

outbox.addEventListener("change", draw);
addEventListener("storage", draw);
addEventListener("online", () => sendQuietly());
setInterval(() => sendQuietly(outbox.entries.filter(isOverdue)), RETRY_MS);
setInterval(draw, ON_ITS_WAY_MS / 2);
draw();
sendQuietly();
