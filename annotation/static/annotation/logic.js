// Which questions are asked, given the answers so far. The server decides the same in projects/schemes/display_logic.py.

const COMPARISONS = {
  gt: (number, limit) => number > limit,
  gte: (number, limit) => number >= limit,
  lt: (number, limit) => number < limit,
  lte: (number, limit) => number <= limit,
  in_range: (number, low, high) => low <= number && number <= high,
};

const asNumber = (value) => (value == null || Array.isArray(value) || !String(value).trim() ? NaN : Number(value));

function fits(part, wanted, test, whole, exactCase) {
  if (test === "matches") return matches(part, wanted, exactCase);
  if (!exactCase) [part, wanted] = [part, wanted].map((text) => text.toUpperCase().toLowerCase());
  return whole ? part === wanted || asNumber(part) === asNumber(wanted) : part.includes(wanted);
}

function matches(text, pattern, exactCase) {
  const [, flags = "", rest] = /^(?:\(\?([ims]+)\))?(.*)$/s.exec(pattern);
  try {
    return new RegExp(rest, [...new Set(flags + (exactCase ? "u" : "iu"))].join("")).test(text);
  } catch {
    return true; // syntax that only the server knows: ask, and it drops the answer if it was not wanted
  }
}

export function holds({ operator, value, case_sensitive }, answer) {
  const test = operator.replace(/^not_/, "").replace(/^length_/, "");
  const wanted = [value ?? []].flat();
  const parts = [answer ?? []].flat().map((part) => String(part.label ?? part));
  let passes;
  if (test === "empty") {
    passes = !parts.length;
  } else if (test in COMPARISONS) {
    const length = Array.isArray(answer) ? answer.length : [...parts.join("")].length;
    passes = COMPARISONS[test](operator.startsWith("length_") ? length : asNumber(answer), ...wanted.map(Number));
  } else {
    const whole = test === "equals" || Array.isArray(answer);
    passes = parts.some((part) => wanted.some((each) => fits(part, String(each), test, whole, case_sensitive)));
  }
  return passes !== operator.startsWith("not_");
}

/** The names of the questions to ask. A hidden question counts as unanswered. */
export function asked(questions, values) {
  const decided = new Map();
  const isAsked = (name) => {
    if (!decided.has(name)) {
      const logic = questions.find((question) => question.name === name)?.display_logic;
      const met = (condition) => holds(condition, isAsked(condition.schema) ? values[condition.schema] : null);
      decided.set(name, !logic || (logic.logic === "any" ? logic.show_when.some(met) : logic.show_when.every(met)));
    }
    return decided.get(name);
  };
  return new Set(questions.map(({ name }) => name).filter(isAsked));
}
