// One case. Text reaches the page only as text nodes, never as markup.

const UNPRINTABLE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g;
const BADGES = {
  errors: ["incomplete", "error"],
  accepted: ["log", "accepted"],
  fixes: ["pass", "fixed"],
  "already failing": ["log", "already failing"],
  "new and failing": ["review", "new, failing"],
  borderline: ["log", "borderline"],
  noise: ["log", "noise"],
  unchecked: ["log", "unchecked"],
  passed: ["pass", "pass"],
};
const MEANINGS = {
  "new and failing": "This change adds the case, and the case fails.",
  borderline: "The old prompt flips here too after a trivial edit, so the change is not blamed.",
};
const STANDINGS = {
  confirmed: "Confirmed on new draws",
  "seen once": "Counts as part of a break that is already proven",
  "on sight": "Counts on sight, with no reruns",
  noise: "Did not repeat often enough, so it is noise",
  unresolved: "Neither confirmed nor ruled out",
};

/** Control and direction characters as escapes. */
function visible(text) {
  return text.replaceAll("\r\n", "\n").replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children) {
    if (child) node.append(typeof child === "string" ? visible(child) : child);
  }
  return node;
}

/** A closed row. Its body is built when it is first opened. */
function caseRow(row, open) {
  const [first] = row.remarks;
  const [lean, word] = BADGES[row.group] ?? [first.word.toLowerCase(), first.word];
  const reason = row.error ?? (row.remarks.map((remark) => remark.reason).join("; ") || (row.name === row.id ? row.query : ""));
  const modes = row.remarks.length ? row.modes.join(", ") : "";
  const summary = element(
    "summary",
    "",
    element("span", `badge ${lean}`, word),
    element("b", "name", row.name),
    element("span", "reason", reason.slice(0, 300)),
    element("span", "quiet tags", [modes, row.category].filter(Boolean).join(" · ")),
  );
  const details = element("details", "case", summary);
  const fill = () => details.open && details.children.length < 2 && details.append(caseBody(row));
  details.addEventListener("toggle", fill);
  details.open = open;
  fill();
  return details;
}

function caseBody(row) {
  const link = element("a", "", "Link to this case");
  link.href = `#${new URLSearchParams({ case: row.id })}`;
  const asides = [row.name !== row.id && row.id, row.where, row.passed && `passed: ${row.passed}`].filter(Boolean);
  return element(
    "div",
    "body",
    row.error && element("p", "aside incomplete", element("b", "", "No reply"), " ", row.error),
    ...row.remarks.map(remarkLine),
    MEANINGS[row.group] && element("p", "quiet", MEANINGS[row.group]),
    row.query && pane("Query", element("div", "text query", row.query)),
    row.given && given(row.given),
    row.reply && replies(row),
    row.group === "passed" && !row.reply && element("p", "quiet", "It passed on both sides, so its replies are not kept here."),
    row.steps && steps(row.steps),
    element("p", "quiet", asides.map((words) => `${words} · `).join(""), link),
  );
}

function pane(title, text) {
  text.dir = "auto";
  return element("div", "pane", element("h4", "", title), text);
}

/** What the model had beside the query: earlier turns, context, attachments and tools' results. */
function given(inputs) {
  const labels = [...new Set(inputs.map((input) => input.label.replace(/ \[.*/, "")))];
  const named = labels.slice(0, 6).join(", ") + (labels.length > 6 ? ", …" : "");
  const summary = element("summary", "", "What the model was given ", element("span", "quiet", named));
  const panes = inputs.map(({ label, text, image }) => {
    const picture = image && Object.assign(element("img"), { src: image, alt: text });
    return pane(label, element("div", "text", picture, text));
  });
  return element("details", "given", summary, ...panes);
}

/** An application's calls to models: a column for each side, with the same step side by side. */
function steps(sides) {
  const holder = element("div", "calls");
  holder.style.setProperty("--steps", Math.max(...sides.map((side) => side.length)) + 1);
  const titles = sides.length > 1 ? ["Baseline's steps", "Variant's steps"] : ["Steps"];
  sides.forEach((side, number) => {
    const cards = side.map((step, at) => stepCard(step, at, sides.at(number - 1)[at]));
    holder.append(element("div", "", element("h4", "", titles[number]), ...cards));
  });
  return holder;
}

/** What a step was sent and what it said. Words that its twin lacks are marked. */
function stepCard(step, at, twin) {
  const texts = (one) => [
    ...one.sent.map(({ label, text }) => [label, text]),
    ["reply", [one.output, ...one.tool_calls.map((call) => `-> ${call.name}(${call.arguments})`), one.error].filter(Boolean).join("\n")],
  ];
  const theirs = twin ? texts(twin) : [];
  const panes = texts(step).map(([label, text], place) => {
    const other = label === "reply" ? theirs.at(-1) : theirs[place];
    const [changes] = wordDiff([text, other?.[1] ?? text]).changes;
    return text && pane(label, element("div", "text", marked(text, [0, text.length], [], changes, "mark")));
  });
  const facts = [
    step.error && `failed with status ${step.status}`,
    step.tokens_in !== null && `${step.tokens_in} tokens in, ${step.tokens_out} out`,
    step.cached && "stored",
  ];
  const title = element("p", "", element("b", "", `${at + 1}. ${step.model} `), element("span", "quiet", facts.filter(Boolean).join(" · ")));
  return element("div", "step", title, ...panes);
}

/** The reply beside its baseline, if it has one. A part and its twin share a row of the grid. */
function replies({ baseline, reply }) {
  const sides = [baseline ?? { ...reply, spans: [] }, reply];
  const texts = sides.map((side) => side.text);
  const findings = sides.map((side) => joined(inUnits(side.text, side.spans)));
  const { words, kept, changes } = wordDiff(texts);
  const parts = foldedParts(texts, words, kept, findings);
  const holder = element("div", "sides");
  holder.style.setProperty("--parts", parts.length);
  const titles = baseline ? ["Baseline", "Variant"] : [null, "Reply"];
  titles.forEach((title, side) => {
    if (!title) return;
    const text = element("div", texts[side] ? "text" : "text quiet", !texts[side] && "(empty)");
    for (const [number, { spans, fold }] of texts[side] ? parts.entries() : []) {
      const part = marked(texts[side], spans[side], findings[side], changes[side], side ? "ins" : "del");
      text.append(fold ? folded(part, fold, number, holder) : part);
    }
    holder.append(pane(title + (sides[side].laid_out ? " (JSON, laid out)" : ""), text));
  });
  return holder;
}

/** A click, or the browser's own search, opens a fold on both sides. */
function folded(part, label, number, holder) {
  const button = element("button", "fold");
  Object.assign(button, { type: "button", ariaLabel: `Show ${label}` });
  part.hidden = "until-found";
  const both = element("div", "", button, part);
  both.dataset.fold = number;
  const open = () => {
    for (const twin of holder.querySelectorAll(`[data-fold="${number}"]`)) {
      twin.firstChild.hidden = true;
      twin.lastChild.hidden = false;
    }
  };
  button.addEventListener("click", open);
  part.addEventListener("beforematch", open);
  return both;
}

/** A part of a reply, with its offending spans in <mark> and its changed words in `tag`. */
function marked(text, [first, last], findings, changes, tag) {
  const node = element("div", "part");
  let next = 0;
  for (const [start, end, offending] of runs(first, last, findings)) {
    const holder = offending ? node.appendChild(element("mark")) : node;
    while (next < changes.length && changes[next][1] <= start) next++;
    for (const [from, to, changed] of runs(start, end, changes.slice(next))) {
      const piece = text.slice(from, to);
      holder.append(changed ? element(tag, "", piece) : visible(piece));
    }
  }
  return node;
}

function remarkLine(remark) {
  const [reason, ...detail] = remark.reason.split("\n");
  const facts = [
    remark.word === "error" ? "could not decide" : [remark.mode !== remark.check && remark.mode, remark.severity].filter(Boolean).join(", "),
    remark.similarity !== null && `similarity ${(Math.round(100 * remark.similarity) / 100 + 0).toFixed(2)}`,
    remark.drift.length && `drift: ${remark.drift.join("; ")}`,
  ];
  return element(
    "div",
    "remark",
    element(
      "p",
      "",
      element("code", "", remark.check),
      ` ${reason} `,
      element("span", "quiet", facts.filter(Boolean).join(" · ")),
    ),
    detail.length && element("div", "text", detail.join("\n")),
    remark.note && element("p", "quiet", remark.note),
    remark.evidence && reruns(remark.evidence),
  );
}

/** A dot for each new pair of draws: filled where the flip repeated. */
function reruns({ standing, pairs, repeats, reversals }) {
  if (standing === "seen once") return element("p", "reruns", STANDINGS[standing]);
  const dots = element("span", "dots");
  dots.ariaHidden = "true";
  for (let n = 0; n < Math.min(pairs, 60); n++) {
    dots.append(element("i", n < repeats ? "repeat" : n < pairs - reversals ? "" : "reversal"));
  }
  const words = [
    STANDINGS[standing] ?? standing,
    pairs && `: worse in ${repeats} of ${pairs} reruns`,
    reversals && `, better in ${reversals}`,
  ];
  return element("p", "reruns", pairs && dots, words.filter(Boolean).join(""));
}
