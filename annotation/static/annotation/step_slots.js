// A control under each step that a question asks about. Keys go to the current step: the one that last had the focus.
import { gettext } from "../projects/language.js";
import { h } from "./dom.js";

export class StepSlots {
  /** `control(step)` makes the content of a step's slot. */
  constructor({ about: steps = [], changed, signal }, control, kind = "") {
    this.steps = steps;
    this.slots = steps.map((step) => h("div", { class: `step-answer ${kind}`, oninput: changed }, control(step)));
    // A field that is not shown as steps has no place for them, so they start in a list beside the question.
    const row = ({ number, speaker, text }, at) =>
      h("li", { "data-step": number, tabindex: -1 }, h("span", { class: "speaker" }, gettext("Step %(number)s", { number }), " ", h("bdi", {}, speaker)), h("div", { class: "clamp small", dir: "auto" }, text), this.slots[at]);
    this.list = h("ol", { class: "steps-apart" }, steps.map(row));
    this.at = -1;
    document.addEventListener("focusin", ({ target }) => this.follow(target.closest("li[data-step]")), { signal });
  }

  attach(field) {
    const rows = new Map([...field.querySelectorAll("li[data-step]")].map((row) => [Number(row.dataset.step), row]));
    if (!this.steps.every(({ number }) => rows.has(number))) return;
    this.steps.forEach(({ number }, at) => rows.get(number).append(this.slots[at]));
    this.list.replaceChildren();
  }

  /** On a step that is not asked about, no step is current, so that a key cannot answer one that is out of sight. */
  follow(row) {
    if (row) this.mark(this.steps.findIndex(({ number }) => number === Number(row.dataset.step)));
  }

  mark(at) {
    this.slots[this.at]?.classList.remove("current");
    this.at = at;
    this.slots[at]?.classList.add("current");
  }

  go(at) {
    const row = this.slots[at]?.parentElement;
    if (!row) return;
    row.tabIndex = -1;
    row.focus({ preventScroll: true });
    row.scrollIntoView({ block: row.offsetHeight > innerHeight / 2 ? "start" : "nearest" });
  }
}
