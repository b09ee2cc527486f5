import { choiceList } from "../choices.js";

export default function multiselect(question, context) {
  const { element, ticked, tick } = choiceList(question, context, "checkbox");
  const press = ({ name }) => tick(ticked().includes(name) ? ticked().filter((each) => each !== name) : [...ticked(), name]);
  return { element, get: ticked, set: (names) => tick(names ?? []), press };
}
