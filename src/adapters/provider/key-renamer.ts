/** Renames the top-level keys of a JSON object as its text streams by. Values pass unchanged, valid or not. */
export class KeyRenamer {
  readonly #names: ReadonlyMap<string, string>;
  #depth = 0;
  #inString = false;
  #escaped = false;
  #expectsKey = false;
  /** The part of a key that has come so far, with its opening quote. */
  #key = '';

  constructor(names: ReadonlyMap<string, string>) {
    const quoted = [...names].map(([from, to]) => [JSON.stringify(from), JSON.stringify(to)] as const);
    this.#names = new Map(quoted);
  }

  /** Gives the text to pass on. A key is held back until it is whole. */
  push(text: string): string {
    let passed = '';
    for (const char of text) {
      this.#follow(char);
      if (this.#key || (this.#inString && this.#expectsKey)) this.#key += char;
      else passed += char;
      if (this.#key && !this.#inString) {
        passed += this.#names.get(this.#key) ?? this.#key;
        [this.#key, this.#expectsKey] = ['', false];
      }
    }
    return passed;
  }

  #follow(char: string): void {
    if (this.#escaped) this.#escaped = false;
    else if (char === '"') this.#inString = !this.#inString;
    else if (this.#inString) this.#escaped = char === '\\';
    else if ('{[,]}'.includes(char)) {
      this.#depth += Number('{['.includes(char)) - Number('}]'.includes(char));
      this.#expectsKey = this.#depth === 1 && '{,'.includes(char);
    }
  }
}
