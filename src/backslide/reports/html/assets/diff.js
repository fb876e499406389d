// A word diff, and the cutting of a reply into marked pieces. Spans here are in UTF-16 units.

// Scripts that put no spaces between words are compared by character.
const UNSPACED = "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Thai}\\p{sc=Lao}";
const WORD = new RegExp(
  `(?:(?![${UNSPACED}])[\\p{L}\\p{N}\\p{M}_]|(?<=\\d)[.,](?=\\d)){1,200}|\\S(?:[\\p{M}\\p{Emoji_Modifier}]|\\u200d\\S){0,20}`,
  "gu",
);
const LARGEST_TABLE = 25e6;

/** For each text: its words, which of them the other has too, and the spans of the rest. */
function wordDiff(texts) {
  const words = texts.map((text) => [...text.matchAll(WORD)]);
  const kept = commonWords(...words.map((own) => own.map((word) => word[0])));
  const changes = words.map((own, side) => {
    const spans = [];
    own.forEach((word, at) => {
      if (kept[side][at]) return;
      const end = word.index + word[0].length;
      if (at && !kept[side][at - 1]) spans.at(-1)[1] = end;
      else spans.push([word.index, end]);
    });
    return spans;
  });
  return { words, kept, changes };
}

/** Flags a longest common subsequence. A middle too large to compare counts as changed. */
function commonWords(a, b) {
  const keptA = new Uint8Array(a.length);
  const keptB = new Uint8Array(b.length);
  let [first, endA, endB] = [0, a.length, b.length];
  for (; first < endA && first < endB && a[first] === b[first]; first++) {
    keptA[first] = keptB[first] = 1;
  }
  while (endA > first && endB > first && a[endA - 1] === b[endB - 1]) {
    keptA[--endA] = keptB[--endB] = 1;
  }
  const [rows, columns] = [endA - first, endB - first];
  const width = columns + 1;
  if (rows * columns > LARGEST_TABLE) return [keptA, keptB];
  const longest = new Uint16Array((rows + 1) * width);
  for (let i = rows - 1; i >= 0; i--) {
    for (let j = columns - 1; j >= 0; j--) {
      const at = i * width + j;
      longest[at] =
        a[first + i] === b[first + j]
          ? longest[at + width + 1] + 1
          : Math.max(longest[at + width], longest[at + 1]);
    }
  }
  for (let i = 0, j = 0; i < rows && j < columns; ) {
    if (a[first + i] === b[first + j]) keptA[first + i++] = keptB[first + j++] = 1;
    else if (longest[(i + 1) * width + j] >= longest[i * width + j + 1]) i++;
    else j++;
  }
  return [keptA, keptB];
}

/** Findings count code points, and JavaScript counts two units for an emoji. */
function inUnits(text, spans) {
  const starts = [0];
  for (const character of text) starts.push(starts.at(-1) + character.length);
  return spans.map((span) => span.map((point) => starts[point] ?? text.length));
}

/** Cuts `start` to `end` into runs that are wholly inside or outside the spans. */
function* runs(start, end, spans) {
  let at = start;
  for (const [from, to] of spans) {
    if (from >= end) break;
    if (to <= at || to <= from) continue;
    if (from > at) yield [at, from, false];
    yield [Math.max(at, from), (at = Math.min(to, end)), true];
  }
  if (at < end) yield [at, end, false];
}

/** Spans in order, with those that overlap joined. */
function joined(spans) {
  const result = [];
  for (const [from, to] of [...spans].sort((x, y) => x[0] - y[0])) {
    if (result.length && from < result.at(-1)[1]) result.at(-1)[1] = Math.max(result.at(-1)[1], to);
    else result.push([from, to]);
  }
  return result;
}
