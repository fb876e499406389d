// In a prompt's diff, marks the words that changed and the edits that blame named.

for (const first of document.querySelectorAll(".diff tr:is(.removed, .added):not(:is(.removed, .added) + *)")) {
  const sides = [[], []];
  for (let line = first; line?.matches(".removed, .added"); line = line.nextElementSibling) {
    sides[Number(line.matches(".added"))].push(line.querySelector(".words"));
  }
  const texts = sides.map((lines) => lines.map((line) => line.textContent).join("\n"));
  const changes = texts.every(Boolean) ? wordDiff(texts).changes : [[], []];
  sides.forEach((lines, side) => {
    let start = 0;
    for (const line of lines) {
      const own = line.textContent;
      const found = JSON.parse(line.dataset.blamed).map((part) => [own.indexOf(visible(part)), visible(part).length]);
      const blamed = joined(found.filter(([at]) => at >= 0).map(([at, size]) => [start + at, start + at + size]));
      const span = [start, start + own.length];
      line.replaceChildren(...marked(texts[side], span, blamed, changes[side], side ? "ins" : "del").childNodes);
      start += own.length + 1;
    }
  });
}
