import { gettext } from "../../projects/language.js";
import { labelText } from "../choices.js";
import { h } from "../dom.js";

/** Points for each label, which must add up to the total. A label's key gives it a tenth of them. */
export default function shares(question) {
  const { total, min_per_label: least, labels } = question;
  const typed = question.input_type === "number";
  const rows = labels.map((label) => {
    const limits = { min: least, max: total, "aria-label": label.display };
    const box = h("input", { ...limits, type: "number", step: "any", placeholder: least, oninput: () => (track.value = box.value || least) });
    const track = h("input", { ...limits, type: "range", oninput: () => give(row, Math.min(track.valueAsNumber, pointsOf(row) + Math.max(left(), 0))) });
    const row = { label, box, track };
    return row;
  });
  const pointsOf = ({ box }) => (box.value === "" ? least : box.valueAsNumber);
  const left = () => Number((total - rows.reduce((sum, row) => sum + pointsOf(row), 0)).toFixed(4));
  const started = () => rows.some(({ box }) => box.value !== "");
  const balance = () => (left() > 0 ? gettext("%(left)s of %(total)s points are left to give.", { left: left(), total }) : left() < 0 ? gettext("That is %(over)s more than the %(total)s points.", { over: -left(), total }) : "");
  const reading = h("p", { class: "helptext", role: "status" });

  function give({ box, track }, points) {
    box.value = points ?? "";
    track.value = points ?? least;
  }

  /** With no points left, they come from the other label that has most. */
  function press({ name }) {
    const row = rows.find(({ label }) => label.name === name);
    const donor = left() <= 0 && rows.filter((each) => each !== row).reduce((a, b) => (pointsOf(b) > pointsOf(a) ? b : a));
    const moved = Math.min(Math.ceil(total / 10), donor ? pointsOf(donor) - least : left());
    if (donor) give(donor, pointsOf(donor) - moved);
    give(row, pointsOf(row) + moved);
  }

  const cells = rows.flatMap(({ label, box, track }) => [h("label", { title: label.tooltip || null }, labelText(label)), !typed && track, box]);
  return {
    element: h("div", {}, h("div", { class: `shares${typed ? " typed" : ""}` }, cells), reading),
    get: () => (started() ? Object.fromEntries(rows.map((row) => [row.label.name, pointsOf(row)])) : null),
    set: (value) => rows.forEach((row) => give(row, value?.[row.label.name])),
    problem: () => started() && (rows.some((row) => pointsOf(row) < least) ? gettext("Each label needs at least %(least)s.", { least }) : balance()),
    refresh: () => (reading.textContent = balance() || gettext("All %(total)s points are given.", { total })),
    words: (value) => labels.filter(({ name }) => value[name]).map(({ name, display }) => `${display} ${Number(value[name].toFixed(2))}`).join(", "),
    press,
  };
}
