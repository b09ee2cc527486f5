// A step around the task: its questions, the buttons that take it, and feedback on practice.
import { gettext } from "../projects/language.js";
import { connect } from "./api.js";
import { persist, tell } from "./courier.js";
import { button, byId, h } from "./dom.js";
import { Form, loadQuestions } from "./form.js";
import { showValue } from "./suggestions.js";

const NO_ITEM = { layout: { fields: [{ key: "" }] }, item: { fields: { "": "" }, html: {}, texts: {} } };

const page = JSON.parse(byId("page").textContent);
const { layout, item } = page.practice ?? NO_ITEM;
const form = new Form({ questions: await loadQuestions(page.questions), layout, item, seed: page.seed, onChange() {} });
form.mount(byId("item") ?? h("div"), byId("questions"));

const buttons = [...document.querySelectorAll("[data-take]")];
const enable = (enabled) => buttons.forEach((each) => (each.disabled = !enabled));
const goOn = () => location.replace(location.pathname);

function showFeedback({ right, answers, explanation }) {
  const rows = Object.entries(answers).map(([name, value]) =>
    h("div", { class: "row" }, h("span", { dir: "auto" }, form.blocks.length > 1 ? form.block(name).question.title : gettext("The right answer:")), showValue(form.block(name), value)),
  );
  const verdict = h("strong", {}, right ? gettext("That is right.") : gettext("That is not right."));
  const why = explanation && h("p", { class: "literal", dir: "auto" }, explanation);
  byId("feedback").replaceChildren(h("div", { class: `notice feedback ${right ? "good" : "warn"}` }, verdict, rows, why));
  form.freeze(true);
  buttons[0].hidden = true;
  byId("go-on").hidden = false;
  byId("go-on").focus();
}

async function take({ currentTarget }) {
  const agree = { agree: true, decline: false }[currentTarget.dataset.take];
  if (agree === false && !confirm(gettext("Leave without taking part?"))) return;
  const given = agree === false ? {} : form.checked();
  if (!given) return;
  enable(false);
  try {
    const { feedback } = await persist(() => connect(page.api).post("", { version: page.version, agree, ...given }));
    if (feedback) showFeedback(feedback);
    else goOn();
  } catch (error) {
    const outdated = error.status === 409; // it was taken in another tab, or edited
    if (outdated && (page.practice || (agree === undefined && !page.questions.length))) return goOn();
    tell("bad", h("span", { dir: "auto" }, error.message), outdated && button(gettext("Continue"), goOn, "small"));
    enable(!outdated);
  }
}

for (const each of buttons) each.addEventListener("click", take);
byId("go-on")?.addEventListener("click", goOn);
enable(true);
