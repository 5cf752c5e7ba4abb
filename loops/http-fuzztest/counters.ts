// Some values in a response change by themselves, such as an id that counts up. Two baselines show which.

const WORD = /[\w.-]+/g;

/** Calls `replace` for each word with a digit. Its place is the word before it, and how often that has come: `id 2`. */
function replaceFigures(text: string, replace: (figure: string, place: string) => string): string {
  const counts = new Map<string, number>();
  let name = '';
  return text.replace(WORD, (word) => {
    if (!/\d/.test(word)) {
      name = word;
      return word;
    }
    const count = (counts.get(name) ?? 0) + 1;
    counts.set(name, count);
    return replace(word, `${name} ${count}`);
  });
}

export function withoutFigures(text: string): string {
  return replaceFigures(text, () => '#');
}

export function withoutCounters(text: string, places: readonly string[] = []): string {
  const counters = new Set(places);
  return counters.size === 0 ? text : replaceFigures(text, (figure, place) => (counters.has(place) ? '#' : figure));
}

/** The places of the figures that differ between two responses to one request. */
export function findCounters(first: string, second: string): string[] {
  const [before, after] = [figuresIn(first), figuresIn(second)];
  return [...after].flatMap(([place, figure]) => ((before.get(place) ?? figure) === figure ? [] : place));
}

function figuresIn(text: string): Map<string, string> {
  const figures = new Map<string, string>();
  replaceFigures(text, (figure, place) => {
    figures.set(place, figure);
    return figure;
  });
  return figures;
}
