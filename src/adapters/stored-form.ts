// How ids and steps are written in a database. A step is JSON in zlib's format, whose checksum also shows damage.
import { deflateSync, inflateSync } from 'node:zlib';
import { toFailure } from '../define/json/failure.js';
import type { RunSummary, Step } from '../store/store.js';

/**
 * Text that most steps contain, as zlib's preset dictionary, so that even a short step compresses well. It is part of
 * the stored format: never change it.
 */
const dictionary = Buffer.from(
  [
    '"feedback":"","note":"","error":{"name":"Error","message":"","parentId":"","type":"timeline","name":"","data":',
    '["set",["guards","spin","recent"],["splice",["timeline"],["set",["vars","',
    '{"runId":"","cause":"iteration.done","phase":"prompt","delta":[["set",["iteration"],["set",["reply"],null],["set",["action"],null]],',
    '"state":"prompt","cause":"iteration.done"}]}',
    '"cause":"op.Continue","phase":"postIteration",["splice",["history",1,"notes"],0,0,[{"kind":"feedback","call":0,"value":"',
    '"}]],["splice",["vars","{"type":"op","seq":"op":"op.Continue","feedback":"state":"postIteration","cause":"op.Continue"}]}',
    '"cause":"action.","phase":"handle",["splice",["history"],1,0,[{"iteration":1,"thought":"","calls":[{"id":"c000","action":"',
    '","args":{"}}],"notes":[]}]],["set",["action"],{"params":{"{"type":"action","seq":"callId":"c000"state":"handle","cause":"action.',
    '"cause":"prompt.ready","phase":"llm",["splice",["prompt","messages"],0,[{"role":"assistant","content":"',
    '"},{"role":"user","content":"<|RESULT_|>\\n<|RESULT_END_|>"}]],["set",["prompt","sections","history"],["set",["prompt","tokens"],',
    '{"type":"prompt","seq":"sections":{"system":,"tools":0,"input":,"history":,"tail":0},"tokens":"state":"llm","cause":"prompt.ready"}]}',
    '"cause":"llm.replied","phase":"verify",["set",["meter","usage","input"],["set",["meter","usage","output"],["set",["window","scale"],',
    '["set",["reply"],{"raw":{"text":"{\\"@action\\":\\"\\",\\"human_readable_thought\\":\\"\\"}","finish":"stop"},"calls":[{"id":"c000',
    '","fields":{"}}],"thought":"","streams":[{"streamId":"","nodeId":"re-act-loop-thought"}]}]],"contentType":"text/markdown"},',
    '{"type":"stream.start","seq":{"type":"stream.delta","seq":{"type":"stream.end","seq":{"type":"model.call","seq":"model":"","ms":',
    ',"firstTokenMs":,"usage":{"input":,"output":,"cached":0,"estimated":true},"finish":"stop"},{"type":"usage","seq":',
    '"state":"verify","cause":"llm.replied"}]}{"runId":"","delta":[["set",["step"],]],"at":1,"events":[{"type":"state","seq":',
    ',"at":1,"runId":"","loop":"","iteration":1,"depth":0,"state":"',
  ].join(''),
);

/**
 * How much of the earlier commits a series compresses against. With the dictionary, it fits zlib's window of 16 KB. It
 * is part of the stored format too.
 */
const RECENT_BYTES = 12_000;

export function pack(value: object): Buffer {
  // Setting up zlib's default tables would cost more than packing a step.
  return deflateSync(JSON.stringify(value), { dictionary, windowBits: 13, memLevel: 5, chunkSize: 1024 });
}

export function unpack<Value>(bytes: ArrayBuffer | Uint8Array): Value {
  return JSON.parse(inflateSync(bytes, { dictionary, chunkSize: 2048 }).toString());
}

/**
 * Packs a series of commits, each against the text of those before it, since a turn repeats much of the last one.
 * A reader has to unpack the same series from its start. Its first commit is in the form that `pack` gives.
 */
export class CommitSeries {
  #dictionary: Buffer = dictionary;

  pack(steps: readonly Step[]): Buffer {
    const json = Buffer.from(JSON.stringify(steps));
    const packed = deflateSync(json, { dictionary: this.#dictionary, windowBits: 14, memLevel: 6, chunkSize: 1024 });
    this.#remember(json);
    return packed;
  }

  /** Returns the JSON text, so that a reader needn't parse the commits that it only passes through. */
  unpack(bytes: Uint8Array): Buffer {
    const json = inflateSync(bytes, { dictionary: this.#dictionary, chunkSize: 4096 });
    this.#remember(json);
    return json;
  }

  #remember(json: Buffer): void {
    const recent = Buffer.concat([this.#dictionary.subarray(dictionary.length), json.subarray(-RECENT_BYTES)]);
    this.#dictionary = Buffer.concat([dictionary, recent.subarray(-RECENT_BYTES)]);
  }
}

/** Adds a commit's steps to those read so far, from the index `from` on. Returns false if steps before it are missing. */
export function addCommit(found: Step[], from: number, last: number, committed: readonly Step[]): boolean {
  // The first commit may begin before `from`.
  const wanted = last + 1 - from - found.length;
  if (wanted > committed.length) return false;
  found.push(...committed.slice(-wanted));
  return true;
}

/** A column of text can't hold a lone surrogate or a NUL, so an id is escaped as in JSON. */
export function escapeText(id: string): string {
  return JSON.stringify(id).slice(1, -1);
}

/** Turns an escaped text back into the original. A damaged text is returned unchanged. */
export function unescapeText(text: string): string {
  try {
    return JSON.parse(`"${text}"`);
  } catch {
    return text;
  }
}

/**
 * Builds the summary that a list shows for a damaged run, so that the list still works, and the run can be found and
 * removed.
 */
export function damagedSummary(id: string, thrown: unknown): RunSummary {
  const unknown = { loop: '', input: '', iterations: 0, startedAt: 0, updatedAt: 0 };
  return { id, ...unknown, status: 'failed', reason: 'store_error', damage: toFailure(thrown).message };
}
