// The list of cases: filters, search and keys. The filters live in the address, so a view can be
// linked to. Only a page of rows is in the document at a time, however many cases there are.

const PAGE = 50;
const byId = (id) => document.getElementById(id);
const { rows, selections } = JSON.parse(byId("data").textContent);
const tabs = ["", ...new Set(rows.map((row) => row.group))].map((group) => {
  const tab = element("button", "", `${group.charAt(0).toUpperCase() + group.slice(1) || "All"} `, element("span"));
  tab.dataset.group = group;
  return tab;
});
// `only` is the number of one of the page's selections, and `case` has an id on each line.
// `passes` and `baseline_passes` name a mode that the cases passed on that side.
const NO_FILTER = { group: "", mode: "", category: "", search: "", only: "", case: "", passes: "", baseline_passes: "" };
let filter = NO_FILTER;
let matching = [];
const isFiltered = () => Object.values(filter).some(Boolean);

function searchText(row) {
  const said = row.remarks.flatMap((remark) => [remark.check, remark.reason, remark.note]);
  const parts = [row.id, row.category, row.query, row.baseline?.text, row.reply?.text, row.error, ...said];
  return (row.searchText ??= parts.join("\n").toLowerCase());
}

function show() {
  const words = filter.search.toLowerCase().split(/\s+/).filter(Boolean);
  const searched = rows.filter((row) => words.every((word) => searchText(row).includes(word)));
  const ids = filter.case ? filter.case.split("\n") : null;
  const [label, cases] = selections[filter.only - 1] ?? [ids?.slice(0, 5).join(", "), ids];
  const chosen = cases && new Set(cases);
  const found = searched.filter(
    (row) =>
      (!filter.mode || row.modes.includes(filter.mode)) &&
      (!filter.category || row.category === filter.category) &&
      ["passes", "baseline_passes"].every((side) => !filter[side] || row[side]?.includes(filter[side])) &&
      (!chosen || chosen.has(row.id)),
  );
  const only = [
    chosen && visible(label),
    filter.passes && `cases that passed ${visible(filter.passes)}`,
    filter.baseline_passes && `cases whose baseline passed ${visible(filter.baseline_passes)}`,
  ].filter(Boolean);
  byId("only").hidden = !only.length;
  byId("only").firstChild.textContent = only.length ? `Only: ${only.join(", ")}` : "";
  const within = (group) => found.filter((row) => !group || row.group === group);
  for (const tab of tabs) {
    tab.ariaPressed = String(tab.dataset.group === filter.group);
    tab.lastElementChild.textContent = within(tab.dataset.group).length.toLocaleString("en");
  }
  for (const name of ["search", "mode", "category"]) byId(name).value = filter[name];
  byId("clear").hidden = !isFiltered();
  matching = within(filter.group);
  byId("rows").replaceChildren();
  if (!matching.length) byId("rows").append(element("p", "empty", whyEmpty(words.length ? searched : [])));
  showMore();
}

/** Says what became of the cases that the search finds, and that the other filters hide. */
function whyEmpty(hidden) {
  if (!rows.length) return "No case is listed.";
  if (!hidden.length) return "No case matches.";
  const told = hidden.slice(0, 3).map((row) => `${row.name} ${row.group === "passed" ? "passed" : `is under “${row.group}”`}`);
  const more = hidden.length > 3 ? `, and ${hidden.length - 3} more` : "";
  return `The filters hide what the search finds: ${told.join(", ")}${more}.`;
}

/** Adds a page of rows, and returns the first of them. */
function showMore() {
  const from = byId("rows").querySelectorAll(".case").length;
  const added = matching.slice(from, from + PAGE).map((row, at) =>
    caseRow(row, from + at === 0),
  );
  byId("rows").append(...added);
  const [shown, total] = [from + added.length, matching.length];
  byId("shown").textContent = `Showing ${shown.toLocaleString("en")} of ${total.toLocaleString("en")}`;
  byId("more").hidden = shown === total;
  return added[0]?.firstElementChild;
}

function change(changes) {
  filter = { ...filter, ...changes };
  show();
  const address = new URLSearchParams(Object.entries(filter).filter(([, value]) => value));
  history.replaceState(null, "", `#${String(address) || "cases"}`);
}

/** Takes the filters from the address. */
function follow() {
  const address = new URLSearchParams(location.hash.slice(1));
  const names = Object.keys(NO_FILTER);
  filter = Object.fromEntries(names.map((name) => [name, address.get(name) ?? ""]));
  show();
  if (!isFiltered()) return;
  byId("cases").scrollIntoView();
  byId("rows").querySelector("summary")?.focus({ preventScroll: true });
  const first = (selector) => byId("rows").querySelector(`.sides ${selector}`);
  (first("mark") ?? first("ins") ?? first("del"))?.scrollIntoView({ block: "nearest" });
}

/** A link to a section scrolls there, and leaves the filters in the address. */
function onClick(event) {
  const link = event.target.closest("a[href^='#']");
  const section = link && byId(link.hash.slice(1));
  if (section) {
    event.preventDefault();
    section.scrollIntoView();
    section.tabIndex = -1; // So that Tab goes on from there.
    section.focus({ preventScroll: true });
  } else if (link?.hash === location.hash) {
    follow(); // No hashchange is fired for the address that is already there.
  }
}

function step(by) {
  const summaries = [...byId("rows").querySelectorAll(".case > summary")];
  const at = summaries.indexOf(document.activeElement.closest(".case")?.firstElementChild);
  const next = at < 0 ? 0 : Math.max(0, at + by);
  (summaries[next] ?? showMore())?.focus();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) {
    return;
  }
  const action = { "/": () => byId("search").focus(), j: () => step(1), k: () => step(-1) };
  if (!action[event.key]) return;
  event.preventDefault();
  action[event.key]();
}

function offer(name, values) {
  for (const value of [...new Set(values)].filter(Boolean).sort()) {
    byId(name).append(new Option(visible(value), value));
  }
}

/** The selection works on any page, where the clipboard's own API needs HTTPS. */
function copy({ target }) {
  getSelection().selectAllChildren(target.previousElementSibling);
  target.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
}

function clear() {
  change(NO_FILTER);
  tabs[0].focus();
}

offer("mode", rows.flatMap((row) => row.modes));
offer("category", rows.map((row) => row.category));
document.querySelector(".tabs").append(...tabs);
for (const tab of tabs) tab.addEventListener("click", () => change({ group: tab.dataset.group }));
for (const name of ["search", "mode", "category"]) {
  byId(name).addEventListener("input", (event) => change({ [name]: event.target.value }));
}
for (const button of document.querySelectorAll(".copy")) {
  button.addEventListener("click", copy);
  button.hidden = false;
}
byId("more").addEventListener("click", () => showMore().focus());
byId("clear").addEventListener("click", clear);
byId("only").lastChild.addEventListener("click", clear);
addEventListener("click", onClick);
addEventListener("hashchange", follow);
addEventListener("keydown", onKey);
byId("filters").hidden = false;
follow();
