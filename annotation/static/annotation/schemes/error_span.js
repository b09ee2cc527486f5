import { gettext, phrase } from "../../projects/language.js";
import { h, keyHint } from "../dom.js";
import { SpanEditor } from "../spans/editor.js";

/** Spans with a severity. A new one has the mildest, and "." and "," raise and lower that of the chosen or latest span. */
class ErrorEditor extends SpanEditor {
  constructor(question, context) {
    super(question, context);
    this.severities = Object.keys(question.severities).sort((a, b) => Math.abs(question.severities[a]) - Math.abs(question.severities[b]));
    this.score = h("strong", { hidden: !question.show_score });
    this.element.append(h("p", { class: "helptext row spread" }, h("span", {}, phrase(gettext("Severity: %(down)s milder %(up)s graver"), { down: keyHint(","), up: keyHint(".") })), this.score));
  }

  replace(old, span) {
    this.latest = { severity: this.severities[0], ...span };
    super.replace(old, this.latest);
  }

  resize(resized) {
    super.resize(resized);
    if (resized.label) this.choose(this.latest);
  }

  key(name, event) {
    const [way, span] = [{ ",": -1, ".": 1 }[name], this.chosen?.label ? this.chosen : this.latest];
    if (!way || !this.spans.includes(span)) return super.key(name, event);
    this.replace(span, { ...span, severity: this.severities[this.severities.indexOf(span.severity) + way] ?? span.severity });
    return true;
  }

  row(span) {
    const options = this.severities.map((name) => h("option", { selected: name === span.severity }, name));
    const onchange = () => {
      this.replace(span, { ...span, severity: menu.value });
      this.list.children[this.spans.indexOf(this.latest)].querySelector("select").focus(); // the list is drawn anew
    };
    const menu = h("select", { "aria-label": gettext("Severity of %(words)s", { words: this.passage.slice(span) }), onchange }, options);
    const row = super.row(span);
    row.lastChild.before(menu);
    return row;
  }

  show(spans) {
    super.show(spans);
    const { max_score, severities } = this.question;
    const score = Number(spans.reduce((sum, span) => sum + (severities[span.severity] ?? 0), max_score).toFixed(4));
    this.score.replaceChildren(...phrase(gettext("Score %(score)s of %(most)s"), { score: h("bdi", {}, score), most: max_score }));
  }
}

export default (question, context) => new ErrorEditor(question, context);
