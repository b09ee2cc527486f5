import { choiceList } from "../choices.js";

export default function radio(question, context) {
  const { element, ticked, tick } = choiceList(question, context, "radio");
  return { element, get: () => ticked()[0] ?? null, set: (name) => tick([name]), press: (label) => tick([label.name]) };
}
