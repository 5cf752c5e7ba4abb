import type { MemoryTables, NewMemory } from '../store.js';

/** Creates the tables in which a `memoryStore` keeps the entries of `storeMemory`. */
export function createMemoryTables(): MemoryTables & { removeRun(id: string): void } {
  const entries = new Map<number, NewMemory>();
  /** The key of each entry, by its id and then its scope. */
  const keys = new Map<string, Map<string, number>>();
  /** The keys of the entries that have a term, from the earliest. */
  const byTerm = new Map<string, number[]>();
  const nameOf = (scope: string, term: string): string => `${scope.length}:${scope}${term}`;
  let lastKey = 0;

  function remove(scope: string, id: string): void {
    const scopes = keys.get(id);
    const key = scopes?.get(scope);
    if (!scopes || key === undefined) return;
    for (const term of entries.get(key)?.terms ?? []) {
      const having = byTerm.get(nameOf(scope, term)) as number[];
      having.splice(having.lastIndexOf(key), 1);
      if (having.length === 0) byTerm.delete(nameOf(scope, term));
    }
    entries.delete(key);
    scopes.delete(scope);
    if (scopes.size === 0) keys.delete(id);
  }

  return {
    addMemory(entry) {
      const { scope, id, terms } = entry;
      remove(scope, id);
      const key = ++lastKey;
      entries.set(key, entry);
      keys.set(id, (keys.get(id) ?? new Map<string, number>()).set(scope, key));
      for (const term of terms) {
        const having = byTerm.get(nameOf(scope, term)) ?? [];
        having.push(key);
        byTerm.set(nameOf(scope, term), having);
      }
    },
    findMemories: (scope, terms, limit) => terms.map((term) => byTerm.get(nameOf(scope, term))?.slice(-limit) ?? []),
    readMemories: (scope, wanted) =>
      wanted.flatMap((key) => {
        const entry = entries.get(key);
        return entry?.scope === scope ? { key, text: entry.text } : [];
      }),
    removeMemories(scope, ids) {
      for (const id of ids) remove(scope, id);
    },
    removeRun(id) {
      for (const scope of keys.get(id)?.keys() ?? []) remove(scope, id);
    },
  };
}
