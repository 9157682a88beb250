// Finds the key that someone meant. A pasted key often has a space at an end, though a real one may have it too.

export const trimmed = key => key.map(part => part.replace(/^[\s\u200b]+|[\s\u200b]+$/g, ''));
export const isPadded = key => trimmed(key).some((part, i) => part !== key[i]);

// askTrimmed asks about a key as it was typed, and if nothing is found, without the spaces around its parts.
// It returns the key that was found, or else the typed one, with its answer.
export async function askTrimmed(key, ask, found) {
  const answer = await ask(key);
  if (found(answer) || !isPadded(key)) return { key, answer };
  const other = await ask(trimmed(key));
  return found(other) ? { key: trimmed(key), answer: other } : { key, answer };
}

// keyOfText returns the parts of a key that was typed in one line, as rows show it. exists tells which reading is right.
export async function keyOfText(text, exists) {
  if (!text.trim()) return [];
  const readings = [[text], trimmed([text]), trimmed(text.split(','))];
  if (readings.every(key => key.length === 1 && key[0] === text)) return [text];
  for (const key of readings) if (await exists(key)) return key;
  return text.includes(', ') ? readings[2] : readings[1];
}
