import type { Line } from '../../../shared/text.js';
import type { Field } from '../fields.js';
import { type Emit, emitAsText, type Framer, MAX_RECORD_LENGTH } from './frame.js';

/** The record of Windows, log4j, log4net and java.util.logging. */
const OPENING = /<(Event|record|log4(?:j|net):event)[\s>]/;
const DOCUMENT = /^\s*(?:<\?xml[^>]*>\s*|<!DOCTYPE[^>]*>\s*|<\/?(?:Events|log)>\s*)+/;
const ELEMENT = /<(?:\w{1,20}:)?(\w{1,60})((?:\s[^<>]{0,2000})?)>([^<]*)/g;
const ATTRIBUTE = /\s(\w{1,60})=(?:'([^']*)'|"([^"]*)")/g;
const ENTITIES: Record<string, string> = { lt: '<', gt: '>', amp: '&', quot: '"', apos: "'" };

/** XML records, however they are spread over lines. */
export class XmlFramer implements Framer {
  readonly #emit: Emit;
  #held = '';
  #line = 0;
  /** The tag that ends the held record. Empty until its opening is whole. */
  #closing = '';

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  take({ number, text, offset }: Line, added: string): boolean {
    if (this.#held) {
      this.#held += offset > 0 ? added : `\n${added}`;
    } else {
      if (!added.includes('<')) return false;
      const rest = added.replace(DOCUMENT, '').trimStart();
      if (rest === '') return true;
      if (OPENING.exec(rest.slice(0, 20))?.index !== 0) return false;
      [this.#held, this.#line] = [rest, number];
    }
    if (text.includes(this.#closing)) this.#emitClosed(number);
    if (this.#held.length > MAX_RECORD_LENGTH) this.end();
    return true;
  }

  end(): void {
    if (this.#held) emitAsText({ line: this.#line, text: this.#held }, this.#emit);
    [this.#held, this.#closing] = ['', ''];
  }

  #emitClosed(line: number): void {
    for (let opening = OPENING.exec(this.#held); opening; opening = OPENING.exec(this.#held)) {
      const closing = `</${opening[1]}>`;
      const at = this.#held.indexOf(closing);
      this.#closing = at < 0 ? closing : '';
      if (at < 0) return;
      const text = this.#held.slice(opening.index, at + closing.length);
      this.#emit({ line: this.#line, text, fields: fieldsOfXml(text) });
      [this.#held, this.#line] = [
        this.#held
          .slice(at + closing.length)
          .replace(DOCUMENT, '')
          .trimStart(),
        line,
      ];
    }
  }
}

function fieldsOfXml(xml: string): Field[] {
  const fields: Field[] = [];
  const escaped = xml.replace(/<!\[CDATA\[([\s\S]{0,20000}?)\]\]>/g, (_, text: string) => text.replaceAll('<', '&lt;'));
  for (const [, element = '', attributes = '', content = ''] of escaped.matchAll(ELEMENT)) {
    let name = element;
    for (const [, key = '', single, double] of attributes.matchAll(ATTRIBUTE)) {
      const value = single ?? double ?? '';
      if (element === 'Data' && key === 'Name') name = value;
      else fields.push([`${element}.${key}`, value]);
    }
    const text = content.trim().replace(/&(lt|gt|amp|quot|apos);/g, (_, entity: string) => ENTITIES[entity] ?? '');
    if (text) fields.push([name, text]);
  }
  return fields;
}
