// Keeps an open page current, by fetching it again and changing only what differs.
//
// data-follow marks a page's whole content (potato_site/following.py). It is read less often while nothing changes.
// <div id="…" data-refresh="SECONDS"> is a part that waits for something, and sets a quicker pace while it has the
// attribute. On a page that is not followed, only that part changes, from data-refresh-url if it has one, and with
// data-then-reload the page reloads when the wait is over.
//
// Nobody asked for these readings, so the server sends nothing that would be a new reveal through the gate. The
// exception is a part with data-asked, which stands in for what the person opened the page to see.
import { morph } from "./morph.js";
import { fitTables } from "./tables.js";
import { paintAll } from "./tones.js";

const [SOONEST, LATEST, SLOWING] = [3, 20, 1.3]; // seconds between two readings of a followed page
const REST = 20; // times as long as the last reading took, so that a page takes a twentieth of a thread at most
const WOULD_REVEAL = 204;

const pause = (seconds) => new Promise((resume) => setTimeout(resume, seconds * 1000));

async function untilVisible() {
  while (document.hidden) await new Promise((resume) => document.addEventListener("visibilitychange", resume, { once: true }));
}

/** The part's namesake in a fresh copy. Null if the page is no longer there, and undefined if it is held back. */
async function freshCopy(part) {
  const asked = part.matches("[data-asked]") || part.querySelector("[data-asked][data-refresh]");
  const headers = { Accept: "text/html", "X-Following": asked ? "asked" : "unasked" };
  const reply = await fetch(part.dataset.refreshUrl ?? location.href, { headers });
  if (reply.status >= 500 || reply.status === 429) throw new Error(reply.statusText);
  if (reply.status === WOULD_REVEAL) return undefined;
  if ("follow" in part.dataset && (!reply.ok || reply.redirected)) return null;
  return new DOMParser().parseFromString(await reply.text(), "text/html").getElementById(part.id);
}

function say(id, shown) {
  document.getElementById(id)?.toggleAttribute("hidden", !shown);
}

const lastSeen = new WeakMap();

/** Returns whether anything changed. What is left alone while it is in use catches up at a later reading. */
function update(part, fresh) {
  const text = fresh.outerHTML.replace(/name="csrfmiddlewaretoken" value="\w+"/g, ""); // differs every time
  const changed = lastSeen.get(part) !== text;
  lastSeen.set(part, text);
  morph(part, fresh);
  paintAll(part);
  fitTables();
  return changed;
}

async function keepFresh(part) {
  while (part.isConnected && part.dataset.refresh) {
    await pause(part.dataset.refresh);
    await untilVisible();
    const fresh = await freshCopy(part).catch(() => false); // the server may be restarting
    say("held-back", fresh === undefined);
    if (fresh === null || (fresh && !fresh.dataset.refresh && "thenReload" in part.dataset)) return location.reload();
    if (fresh) update(part, fresh);
  }
}

async function follow(content) {
  let [quiet, took, held] = [SOONEST, 0, false];
  for (;;) {
    const waits = [...content.querySelectorAll("[data-refresh]")].map((part) => Number(part.dataset.refresh));
    await pause(waits.length && !held ? Math.max(Math.min(...waits), took) : Math.max(quiet, REST * took));
    await untilVisible();
    const began = performance.now();
    const fresh = await freshCopy(content).catch(() => false);
    took = Math.min((performance.now() - began) / 1000, SOONEST);
    held = fresh === undefined;
    say("held-back", held);
    say("out-of-date", !fresh && !held); // also while the server cannot be reached
    if (fresh === null) return;
    quiet = fresh && update(content, fresh) ? SOONEST : Math.min(quiet * SLOWING, LATEST);
  }
}

const content = document.querySelector("[data-follow]");
// A search that goes on through the corpus shows another address's rows, which following would undo.
if (content && !content.querySelector("[data-refresh-url]")) follow(content);
else document.querySelectorAll("[data-refresh]").forEach(keepFresh);
