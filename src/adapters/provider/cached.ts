/**
 * Caches a conversion by the identity of its argument. The engine passes the same objects from turn to turn, so each is
 * converted once.
 */
export function cached<Key extends object, Value>(convert: (key: Key) => Value): (key: Key) => Value {
  const cache = new WeakMap<Key, Value>();
  return (key) => {
    const known = cache.get(key);
    if (known !== undefined) return known;
    const value = convert(key);
    cache.set(key, value);
    return value;
  };
}
