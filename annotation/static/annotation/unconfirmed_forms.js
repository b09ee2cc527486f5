// On every page: keeps a sent form until the server confirms it, since an error page takes the place of what was typed.
// The server confirms by deleting a cookie (projects/middleware.py), which also works for a reply that is a download.
import { gettext, phrase } from "../projects/language.js";
import { button, byId, h, hashOf } from "./dom.js";
import { Shelf } from "./storage.js";
import { unsavedRow } from "./unsaved_row.js";

const TOKEN = "csrfmiddlewaretoken";
const { user, joined } = document.body.dataset;
const shelf = new Shelf(`forms:${user}@${joined}`, sessionStorage);

// A page's forms share a token, so the cookie also names the path that one was sent to.
function cookie({ token, address }) {
  const { pathname } = new URL(address);
  return `unconfirmed_${token}_${hashOf(pathname) >>> 0}=${encodeURIComponent(pathname)}`;
}

const isUnconfirmed = (entry) => document.cookie.split("; ").includes(cookie(entry));

function forget(entry) {
  document.cookie = `${cookie(entry)}; path=/; max-age=0`;
  shelf.remove(cookie(entry));
}

function keep(form, submitter) {
  const fields = [...form.elements].filter((field) => field.name && !["hidden", "submit"].includes(field.type));
  if (!fields.length) return;
  const sent = new FormData(form, submitter);
  // A password is never stored and a file cannot be, so only the text of such a form is kept.
  const whole = !fields.some((field) => ["password", "file"].includes(field.type) && field.value);
  const texts = fields.filter((field) => ["text", "textarea"].includes(field.type) && field.value.trim());
  if (!whole && !texts.length) return;
  const entry = {
    address: new URL(submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? "", location.href).href,
    title: document.title,
    token: sent.get(TOKEN),
    values: whole && [...sent].filter(([name]) => name !== TOKEN).map(([name, value]) => [name, value.name ?? value]),
    texts: texts.map((field) => field.value),
  };
  // Each loaded page has a token of its own, so filling the form in again does not replace what is kept.
  if (shelf.set(cookie(entry), entry)) document.cookie = `${cookie(entry)}; path=/; samesite=lax`;
}

/** The token is today's, as signing in changes it. `resends` names the first try, which may have been carried out. */
function sendAgain({ address, token, values }) {
  const all = [...values, [TOKEN, document.querySelector(`[name=${TOKEN}]`).value], ["resends", token]];
  const inputs = all.map(([name, value]) => h("input", { type: "hidden", name, value }));
  HTMLFormElement.prototype.submit.call(document.body.appendChild(h("form", { method: "post", action: address }, inputs)));
}

function row(entry) {
  return unsavedRow({
    tone: "warn",
    title: phrase(gettext("The form that you sent from “%(page)s” may not be saved."), { page: h("bdi", {}, entry.title) }),
    detail: entry.values ? gettext("You can send it again.") : gettext("If it is not, fill it in again, since no file or password is kept."),
    texts: entry.texts,
    remedy: entry.values && button(gettext("Send now"), () => sendAgain(entry), "small"),
    discard() {
      forget(entry);
      draw();
    },
  });
}

function draw() {
  shelf.all().filter((entry) => !isUnconfirmed(entry)).forEach(forget);
  byId("unconfirmed").replaceChildren(...shelf.all().map(row));
}

if (user) {
  // On the window, so that it comes after every listener that may cancel the event.
  addEventListener("submit", ({ target: form, submitter, defaultPrevented }) => {
    if (!defaultPrevented && form.getAttribute("method") === "post" && !form.hasAttribute("data-autosubmit")) keep(form, submitter);
  });
  addEventListener("pageshow", draw);
}
