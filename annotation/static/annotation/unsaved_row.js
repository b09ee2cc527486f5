// A notice of work that the server does not have, with what was entered and what can be done about it.
import { gettext } from "../projects/language.js";
import { button, h } from "./dom.js";

export function unsavedRow({ tone, title, detail, texts, remedy, discard }) {
  const entered = texts.map((text) => h("p", { class: "literal", dir: "auto" }, text));
  const askFirst = () => confirm(gettext("Discard it? It will not be saved.")) && discard();
  return h(
    "div",
    { class: `notice row ${tone}` },
    h("div", {}, h("strong", {}, title, " "), detail, texts.length > 0 && h("details", {}, h("summary", {}, gettext("What you entered")), entered)),
    h("div", { class: "actions" }, remedy, button(gettext("Discard"), askFirst, "small quiet")),
  );
}
