// The differences between two texts, line by line.

// Past this many pairs of lines, the changed middle is shown as replaced whole.
const mostPairs = 4_000_000;

// diffLines returns {change: "same" | "removed" | "added", text, before, after}, the last two being line numbers.
export function diffLines(oldText, newText) {
  const [a, b] = [oldText, newText].map(text => (text ? text.replace(/\n$/, '').split('\n') : []));
  let head = 0, tail = 0;
  while (head < Math.min(a.length, b.length) && a[head] === b[head]) head++;
  while (tail < Math.min(a.length, b.length) - head && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  const middle = align(a.slice(head, a.length - tail), b.slice(head, b.length - tail));
  let before = 0, after = 0;
  return [...Array(head).fill('same'), ...middle, ...Array(tail).fill('same')].map(change => ({
    change,
    text: change === 'added' ? b[after] : a[before],
    before: change === 'added' ? null : ++before,
    after: change === 'removed' ? null : ++after,
  }));
}

// align follows a longest common subsequence.
function align(a, b) {
  if (a.length * b.length > mostPairs) return [...a.map(() => 'removed'), ...b.map(() => 'added')];
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const changes = [];
  for (let i = 0, j = 0; i < a.length || j < b.length;) {
    let change = 'added';
    if (i < a.length && a[i] === b[j]) change = 'same';
    else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1])) change = 'removed';
    changes.push(change);
    if (change !== 'added') i++;
    if (change !== 'removed') j++;
  }
  return changes;
}
