// Guards for every form that posts: a double click sends it once, and leaving with unsaved edits asks first.
// So does sending it to a server that is down, since the browser's error page would take the place of what was typed.
import { gettext } from "./language.js";

const DOUBLE_CLICK_MS = 3000;
const PROBE_MS = 2000;
// A form that came back with faults holds what was typed, still unsaved.
const edited = new Set(document.querySelectorAll("form:has([name$=seen]):has([aria-invalid=true])"));
let last = { sent: "", at: 0 };

// A form with a field named "seen" edits something that is stored (projects/edits.py).
document.addEventListener("input", ({ target }) => {
  if (target.form?.querySelector("[name$=seen]") && !("autosubmit" in target.form.dataset)) edited.add(target.form);
});

// From the first edit on, the page keeps track of the server, so that sending a form need not wait for a check.
let probing;
let serverDown = false;

async function probe() {
  if (document.hidden) return;
  const reply = await fetch(import.meta.url, { method: "HEAD", cache: "no-store" }).catch(() => null);
  serverDown = !reply || reply.status >= 500;
}

const keepProbing = () => (probing ??= setInterval(probe, PROBE_MS));
if (edited.size) keepProbing();
document.addEventListener("input", ({ target }) => target.form?.getAttribute("method") === "post" && keepProbing());

function sendsAnyway() {
  return confirm(gettext("The server is not answering. Cancel to keep what you entered, and try again later. Send it anyway?"));
}

// On the window, so that it comes after every listener that may cancel the event.
addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  if (serverDown && !sendsAnyway()) return event.preventDefault();
  const values = [...new FormData(form, event.submitter)].map(([name, value]) => [name, value.name ?? value]);
  const sent = JSON.stringify([form.getAttribute("action"), event.submitter?.getAttribute("formaction"), values]);
  if (sent === last.sent && Date.now() - last.at < DOUBLE_CLICK_MS) return event.preventDefault();
  last = { sent, at: Date.now() };
  edited.delete(form);
});

addEventListener("beforeunload", (event) => {
  if (![...edited].some((form) => form.isConnected)) return;
  event.preventDefault();
  last.at = 0; // whoever stays may press the same button again
});
