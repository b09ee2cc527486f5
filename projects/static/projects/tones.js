/** Give an element a label's colour: the label's own, or else the one for its number. */
export function paint(element, { id, color }) {
  if (id) element.classList.add(`tone-${(id - 1) % 10}`);
  if (color && CSS.supports("color", color)) element.style.setProperty("--tone", color);
  return element;
}

export function paintAll(root) {
  root.querySelectorAll("[data-color]").forEach((element) => paint(element, element.dataset));
}
