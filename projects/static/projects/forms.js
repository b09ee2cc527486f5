// Guards for every form that posts: a double click sends it once, and leaving with unsaved edits asks first.

const DOUBLE_CLICK_MS = 3000;
// A form that came back with faults holds what was typed, still unsaved.
const edited = new Set(document.querySelectorAll("form:has([data-unsaved]), form[method=post]:has(textarea):has([aria-invalid=true])"));
const typedIn = new Set();
let last = { sent: "", at: 0 };

// A form with a field named "seen" edits something that is stored (projects/edits.py). A long text is worth as much.
document.addEventListener("input", ({ target }) => {
  const worthKeeping = target.form?.querySelector("[name$=seen]") || target.matches("form[method=post] textarea");
  if (worthKeeping && !("autosubmit" in target.form.dataset)) edited.add(target.form);
  if (target.matches("form[method=post]:not([data-autosubmit]) input:is([type=text], :not([type]))")) typedIn.add(target);
  // A preview of other values must not be confirmed by mistake.
  document.getElementById(target.form?.dataset.outdates)?.toggleAttribute("hidden", true);
});

// On the window, so that it comes after every listener that may cancel the event.
addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  const values = [...new FormData(form, event.submitter)].map(([name, value]) => [name, value.name ?? value]);
  const sent = JSON.stringify([form.getAttribute("action"), event.submitter?.getAttribute("formaction"), values]);
  if (sent === last.sent && Date.now() - last.at < DOUBLE_CLICK_MS) return event.preventDefault();
  last = { sent, at: Date.now() };
  // Sending one form loads the page anew, which would empty a short text in a neighbouring form.
  for (const field of typedIn) if (field.value !== field.defaultValue) edited.add(field.form);
  edited.delete(form);
});

addEventListener("beforeunload", (event) => {
  if (![...edited].some((form) => form.isConnected)) return;
  event.preventDefault();
  last.at = 0; // whoever stays may press the same button again
});
