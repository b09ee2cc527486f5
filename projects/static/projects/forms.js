// Guards for every form that posts: a double click sends it once, and leaving with unsaved edits asks first.

const DOUBLE_CLICK_MS = 3000;
// A form that came back with faults holds what was typed, still unsaved.
const edited = new Set(document.querySelectorAll("form:has([data-unsaved]), form[method=post]:has(textarea):has([aria-invalid=true])"));
let last = { sent: "", at: 0 };

// A form with a field named "seen" edits something that is stored (projects/edits.py). A long text is worth as much.
document.addEventListener("input", ({ target }) => {
  const worthKeeping = target.form?.querySelector("[name$=seen]") || target.matches("form[method=post] textarea");
  if (worthKeeping && !("autosubmit" in target.form.dataset)) edited.add(target.form);
});

// On the window, so that it comes after every listener that may cancel the event.
addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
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
