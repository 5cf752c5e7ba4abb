import type { Source } from '../../../machines/outcome.js';
import type { Emit } from '../../define/events.js';
import { maskFields } from '../../define/secrets/taken.js';
import type { StageIO } from './perform.js';
import type { Screen } from './screen.js';

/** A stage's `StageIO`, which also collects what the stage cites, so that it is committed with the stage's event. */
export class CitingIO implements StageIO {
  readonly sources: Source[] = [];
  readonly emit: Emit;
  readonly spend: StageIO['spend'];
  readonly isOverBudget: StageIO['isOverBudget'];
  readonly cutOffs: number;
  readonly response: StageIO['response'];
  readonly #io: StageIO;

  constructor(io: StageIO, screen: Screen) {
    this.#io = io;
    this.emit = (event): void => {
      if (event.type === 'reference') this.sources.push(maskFields(toSource(event), screen.mask));
      io.emit(event);
    };
    this.spend = io.spend;
    this.isOverBudget = io.isOverBudget;
    this.cutOffs = io.cutOffs;
    this.response = io.response;
  }

  get signal(): AbortSignal {
    return this.#io.signal;
  }
}

/** Makes a source of a reference. A page puts the URL in a link, so a URL that could run a script is left out. */
function toSource({ title, url }: Source): Source {
  return url !== undefined && /^(?:https?:\/\/|\/)/i.test(url)
    ? { title: String(title), url }
    : { title: String(title) };
}
