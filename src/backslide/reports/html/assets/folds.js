// Cuts a long reply, and its baseline at the same words, into parts to show and parts to fold.

const AROUND = 10; // Words shown on each side of what matters.
const SHORTEST_FOLD = 40;
const LONGEST_FOCUS = 60; // Of a long finding or change, the words that are shown.
const FEW_CHANGES = 3;

/**
 * The steps that go through both texts together: in each, a word of either side or of both.
 * `at` is where a step starts on each side, and `same` is whether the word is on both.
 */
function inStep(texts, words, kept) {
  const steps = [];
  const next = [0, 0];
  while (words.some((own, side) => next[side] < own.length)) {
    const changed = words.map((own, side) => next[side] < own.length && !kept[side][next[side]]);
    const same = !changed.includes(true);
    steps.push({ same, at: texts.map((text, side) => words[side][next[side]]?.index ?? text.length) });
    changed.forEach((moves, side) => (next[side] += same || moves));
  }
  return steps;
}

/** The runs of steps that pass a test, each as [first, end]. */
function stretches(steps, test) {
  const found = [];
  steps.forEach((step, at) => {
    if (!test(step, at)) return;
    if (found.at(-1)?.[1] === at) found.at(-1)[1]++;
    else found.push([at, at + 1]);
  });
  return found;
}

/** What to show: the findings, and the changes if they are few or nothing else is marked. */
function focus(steps, findings) {
  const changes = stretches(steps, (step) => !step.same);
  const marked = findings.flatMap((spans, side) =>
    spans.flatMap(([from, to]) =>
      stretches(steps, (step, at) => step.at[side] < to && (steps[at + 1]?.at[side] ?? Infinity) > from),
    ),
  );
  if (!marked.length) return changes;
  const wanted = changes.length > FEW_CHANGES ? marked : [...marked, ...changes];
  return wanted.map(([first, end]) => [first, Math.min(end, first + LONGEST_FOCUS)]);
}

/** From a step, in one direction: the nearest that starts a line, or else a word. */
function edge(text, steps, from, direction) {
  const near = Array.from({ length: AROUND + 1 }, (_, n) => from + n * direction);
  const before = (at) => steps[at] && text.slice(Math.max(0, steps[at].at[1] - 40), steps[at].at[1]);
  const starts = (pattern) => near.find((at) => pattern.test(before(at) ?? ""));
  return starts(/\n[ \t]*$/) ?? starts(/\s$/) ?? from;
}

/** A line keeps its indent. */
function cutAt(text, offset) {
  const indent = /(?<=\n)[ \t]*$/.exec(text.slice(Math.max(0, offset - 40), offset));
  return offset - (indent?.[0].length ?? 0);
}

/** Parts in order. Each has a [start, end] for each side and, if it is folded, a `fold` label. */
function foldedParts(texts, words, kept, findings) {
  const steps = inStep(texts, words, kept);
  const shown = new Uint8Array(steps.length);
  const wanted = focus(steps, findings);
  for (const [first, end] of wanted) shown.fill(1, Math.max(0, first - AROUND), end + AROUND);
  const parts = [];
  let done = [0, 0];
  const add = (step, fold) => {
    const ends = texts.map((text, side) =>
      step === 0 ? 0 : steps[step] ? cutAt(text, steps[step].at[side]) : text.length,
    );
    if (step) parts.push({ spans: ends.map((end, side) => [done[side], end]), fold });
    done = ends;
  };
  let last = 0;
  for (let [first, end] of wanted.length ? stretches(steps, (_, at) => !shown[at]) : []) {
    if (end - first < SHORTEST_FOLD) continue;
    if (first) first = edge(texts[1], steps, first, 1);
    if (end < steps.length) end = edge(texts[1], steps, end, -1);
    add(first);
    add((last = end), foldLabel(texts[1], steps, first, end));
  }
  if (last < steps.length || !parts.length) add(Infinity);
  return parts;
}

function foldLabel(text, steps, first, end) {
  const inside = text.slice(steps[first].at[1], steps[end]?.at[1]).trim();
  const lines = inside.split("\n").length;
  const size = inside.split(/\s+/).length;
  const [count, unit] = size < 4 * lines && lines > 1 ? [lines, "lines"] : [size, "words"];
  const changes = stretches(steps.slice(first, end), (step) => !step.same).length;
  const amount = count > 1 ? `${count.toLocaleString("en")} ${unit}` : "more text";
  return changes ? `${amount}, with ${changes} other change${changes > 1 ? "s" : ""}` : amount;
}
