// One case. Text reaches the page only as text nodes, never as markup.

const UNPRINTABLE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g;
const BADGES = {
  errors: ["incomplete", "error"],
  accepted: ["log", "accepted"],
  fixes: ["pass", "fixed"],
  "already failing": ["log", "already failing"],
  noise: ["log", "noise"],
  unchecked: ["log", "unchecked"],
  passed: ["pass", "pass"],
};
const STANDINGS = {
  confirmed: "Confirmed on new draws",
  "seen once": "Seen once, as part of a break that is already proven",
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
  const reason = row.error ?? (row.remarks.map((remark) => remark.reason).join("; ") || row.query);
  const modes = row.remarks.length ? row.modes.join(", ") : "";
  const summary = element(
    "summary",
    "",
    element("span", `badge ${lean}`, word),
    element("b", "name", row.id),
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
  const spans = row.remarks.flatMap((remark) => remark.spans);
  const sides = element("div", "sides");
  if (row.baseline !== undefined) {
    const [removed, added] = wordDiff(row.baseline, row.reply);
    const fixed = row.group === "fixes";
    sides.append(
      pane("Baseline", marked(row.baseline, fixed ? spans : [], removed, "del")),
      pane("Variant", marked(row.reply, fixed ? [] : spans, added, "ins")),
    );
  } else if (row.reply !== undefined) {
    sides.append(pane("Reply", marked(row.reply, spans, [])));
  }
  const asides = [row.where, row.passed && `passed: ${row.passed}`].filter(Boolean);
  return element(
    "div",
    "body",
    row.error && element("p", "aside incomplete", element("b", "", "No reply"), " ", row.error),
    ...row.remarks.map(remarkLine),
    row.query && pane("Query", element("div", "text query", row.query)),
    sides,
    element("p", "quiet", asides.join(" · ")),
  );
}

function pane(title, text) {
  text.dir = "auto";
  return element("div", "pane", element("h4", "", title), text);
}

/** A reply with its offending spans in <mark>, and its changed words in `tag`. */
function marked(text, findings, changes, tag) {
  if (!text) return element("div", "text quiet", "(empty)");
  const node = element("div", "text");
  let next = 0;
  for (const [start, end, offending] of runs(0, text.length, joined(inUnits(text, findings)))) {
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
    remark.word === "error" ? "could not decide" : `${remark.mode}, ${remark.severity}`,
    remark.similarity !== undefined && `similarity ${remark.similarity.toFixed(2)}`,
    remark.drift && `drift: ${remark.drift.join("; ")}`,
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
