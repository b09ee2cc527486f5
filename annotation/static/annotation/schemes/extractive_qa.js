import { gettext } from "../../projects/language.js";
import { h, keyHint } from "../dom.js";
import { SpanEditor } from "../spans/editor.js";

/** What is selected becomes the one span. With none, the question is open until someone says that there is no answer. */
class AnswerEditor extends SpanEditor {
  constructor(question, context) {
    super(question, context);
    const asked = context.about?.question;
    this.none = h("input", { type: "checkbox", oninput: () => this.sayNone(this.none.checked) });
    if (question.allow_unanswerable) this.status.before(h("label", { class: "choice note" }, this.none, h("span", { class: "choice-text" }, gettext("The text has no answer")), keyHint("u")));
    if (!asked) return;
    this.takes = question.question_field;
    this.element.prepend(h("p", { class: "literal question-text", dir: "auto" }, asked));
  }

  get brush() {
    return this.question.labels.length === 1 ? this.question.labels[0] : super.brush;
  }

  sayNone(none) {
    this.none.checked = none;
    this.commit(none ? [] : this.spans);
  }

  key(name, event) {
    if (name !== "u" || !this.question.allow_unanswerable) return super.key(name, event);
    this.sayNone(!this.none.checked);
    return true;
  }

  replace(old, span) {
    this.commit([span]);
  }

  show(spans) {
    if (spans.length) this.none.checked = false;
    super.show(spans);
  }

  get() {
    return this.spans.length || this.none.checked ? super.get() : null;
  }

  set(value) {
    this.none.checked = value?.length === 0;
    super.set(value);
  }

  advice() {
    return this.chosen ? super.advice() : [gettext("Select the words that answer the question.")];
  }
}

export default (question, context) => new AnswerEditor(question, context);
