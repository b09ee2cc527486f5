// Behaviour that any page gets by adding an attribute.
import { gettext } from "./language.js";
import { isTyping, keyNames } from "./keys.js";
import { paintAll } from "./tones.js";
import "./chart.js";
import "./forms.js";
import "./refresh.js";
import "./steps.js";
import "./tables.js";

paintAll(document);

// On a narrow screen the tabs scroll sideways, and the current one may be out of sight.
for (const tab of document.querySelectorAll(":is(.tabs, .pills, .settings-menu) [aria-current]")) {
  const [own, strip] = [tab, tab.parentElement].map((element) => element.getBoundingClientRect());
  tab.parentElement.scrollLeft += own.left - strip.left - (strip.width - own.width) / 2;
}

// data-confirm="Question?" on a form or its button asks first.
document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// data-autosubmit on a form applies each change at once.
document.addEventListener("change", (event) => event.target.closest("form[data-autosubmit]")?.requestSubmit());

// data-back on a link returns to the page before, if that was one of ours.
document.addEventListener("click", (event) => {
  if (!event.target.closest("[data-back]") || history.length < 2 || !document.referrer.startsWith(`${location.origin}/`)) return;
  event.preventDefault();
  history.back();
});

// data-copy="ID" copies that element's text.
document.addEventListener("click", async (event) => {
  const copier = event.target.closest("[data-copy]");
  if (!copier) return;
  const source = document.getElementById(copier.dataset.copy);
  getSelection().selectAllChildren(source); // there is no clipboard over plain HTTP
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(source.value ?? source.textContent);
  copier.textContent = gettext("Copied");
});

// j and k walk the elements marked data-row. data-key="x" presses a control, in the focused row if it is in one.
document.addEventListener("keydown", (event) => {
  if (event.defaultPrevented || isTyping(event) || document.querySelector("dialog[open]")) return;
  const names = keyNames(event);
  const rows = [...document.querySelectorAll("[data-row]")];
  const row = document.activeElement.closest("[data-row]");
  if (rows.length && (names.includes("j") || names.includes("k"))) {
    const next = rows[rows.indexOf(row) + (names.includes("j") ? 1 : -1)];
    if (!next) return;
    next.tabIndex = -1;
    next.focus();
    return;
  }
  const control = [...document.querySelectorAll("[data-key]")].find(
    (found) => names.includes(found.dataset.key) && [null, row].includes(found.closest("[data-row]")),
  );
  if (!control || event.repeat) return;
  event.preventDefault();
  control.focus();
  control.click();
});
