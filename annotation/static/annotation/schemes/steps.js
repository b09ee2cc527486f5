import { gettext } from "../../projects/language.js";
import { button, h } from "../dom.js";
import { StepSlots } from "../step_slots.js";

const MOST_BUTTONS = 12;

const ofStep = (number, words) => gettext("Step %(number)s: %(words)s", { number, words });
const stepsIn = (numbers) => (numbers.length > 1 ? gettext("steps %(numbers)s", { numbers: numbers.join(", ") }) : gettext("step %(number)s", { number: numbers[0] }));

/** Another question's widget, once for each step. */
export default function steps(question, context) {
  const one = { ...question.one, labels: question.labels, swapped: question.swapped }; // these have the page's keys and order
  const widgets = [];
  const control = ({ number, text, about }) => {
    const title = ofStep(number, question.title);
    const own = { ...one, title, name: one.marks_text ? one.name : `${one.name}:${number}`, horizontal: true };
    const widgetOf = (name) => context.widgetOf(name)?.atStep?.(number);
    const widget = one.create(own, { ...context, text, about, widgetOf });
    widgets.push(widget);
    const heading = context.several && h("span", { class: "step-question", dir: "auto", "aria-hidden": "true" }, question.title);
    return [heading, h("div", { role: "group", "aria-label": title }, widget.surface, widget.element)];
  };
  const places = new StepSlots(context, control);
  const lacks = (widget) => widget.get() === null || (widget.get().length === 0 && !one.allows_empty);
  const firstLacking = () => widgets.findIndex(lacks);
  const change = (act) => () => {
    act();
    context.changed();
  };

  const progress = h("p", { class: "helptext", role: "status" });
  const next = button(gettext("Next without an answer"), () => places.go(firstLacking()), "small quiet");
  const clear = button(gettext("Clear this step"), change(() => widgets[places.at]?.set(null)), "small quiet");
  const fill = (label) => button(label.display, change(() => widgets.filter(lacks).forEach((widget) => widget.set(label.name))), "small");
  const rest = one.one_label && one.labels.length <= MOST_BUTTONS && h("div", {}, h("p", { class: "helptext" }, gettext("Give every step that has no answer:")), h("div", { class: "buttons" }, one.labels.map(fill)));

  function refresh() {
    const open = widgets.map(lacks);
    const [left, all] = [open.filter(Boolean).length, widgets.length];
    open.forEach((isOpen, at) => places.slots[at].classList.toggle("waits", isOpen && !one.has_parts && one.labels.some(({ key }) => key)));
    const count = one.empty_by_default ? gettext("Answer under the steps.") : gettext("Steps answered: %(done)s of %(all)s.", { done: all - left, all });
    progress.textContent = all ? count : gettext("This item has no step to ask about.");
    for (const part of [next, rest]) if (part) part.hidden = !left;
    clear.hidden = !all || one.empty_by_default || one.free_text;
    for (const widget of widgets) widget.refresh?.();
  }

  /** A single choice moves on, unless another question about this step still waits for its key. */
  function press(label) {
    const { at } = places;
    if (at < 0) return;
    widgets[at].press(label);
    refresh();
    if (one.one_label && !places.slots[at].parentElement.querySelector(".step-answer.waits:not([hidden])")) places.go(at + 1);
  }

  function get() {
    const given = places.steps.map(({ number }, at) => ({ step: number, value: widgets[at].get() })).filter(({ value }) => value !== null);
    return given.length || !widgets.length ? given : null;
  }

  function set(value) {
    const given = new Map((value ?? []).map(({ step, value }) => [step, value]));
    places.steps.forEach(({ number }, at) => widgets[at].set(given.get(number) ?? null));
  }

  const faultOf = (widget) => widget.problem?.() || (one.required && lacks(widget) && gettext("This needs an answer."));
  const faulty = () => widgets.findIndex(faultOf);
  const shown = (name) => one.labels.find((label) => label.name === name)?.display ?? name;
  const atStep = (step) => widgets[places.steps.findIndex(({ number }) => number === step)];
  const inWords = ({ step, value }) => atStep(step)?.words?.(value) ?? ([value].flat().map((part) => shown(part.label ?? part)).join(", ") || gettext("none"));

  function words(value) {
    const groups = Map.groupBy(value, inWords);
    return [...groups].map(([said, given]) => `${said}: ${stepsIn(given.map(({ step }) => step))}`).join("\n");
  }

  places.mark(0);
  return {
    element: h("div", {}, progress, rest, h("div", { class: "buttons" }, next, clear), places.list),
    slots: places.slots,
    attach: (field) => places.attach(field),
    focus: () => places.go(Math.max(faulty(), 0)),
    problem: () => faulty() >= 0 && ofStep(places.steps[faulty()].number, faultOf(widgets[faulty()])),
    atStep,
    get,
    set,
    press,
    refresh,
    words,
    ...(one.marks_text && { key: (...given) => widgets[places.at]?.key(...given), focusText: () => widgets[places.at]?.focusText() }),
  };
}
