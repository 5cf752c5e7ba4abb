// Writes the turns of the history as messages.

import type { FileRef } from '../../../machines/files.js';
import type { AttachmentNote, Call, Note, Turn } from '../../../machines/history.js';
import type { Message } from '../../../machines/prompt.js';
import * as templates from '../../../prompts/engine.generated.js';
import { THOUGHT_FIELD } from '../../define/reserved-names.js';
import { render } from '../../define/template/template.js';
import { ACTION_KEY, CALL_KEY, CALLS_KEY } from '../reply/wrappers.js';
import { describeActions, describeBlocks } from './actions.js';
import { MIN_CLEARED_CHARS, notesOfCall, writeClearedLine } from './cleared.js';
import { writePreamble } from './preamble.js';
import { listBlocks, type Reader } from './target.js';
import { clip, defuse, joinParagraphs, jsonToText, writeSection } from './text.js';

const MAX_TIMELINE_ENTRY_CHARS = 4_000;

export interface OpeningParts {
  readonly query: string;
  /** What `init` and summaries have added. */
  readonly notes: readonly Note[];
  /** Whether no earlier message of the request has said how blocks are written. */
  readonly isFirst: boolean;
  readonly memories?: readonly string[];
}

/** The user message that a run starts from. */
export function writeOpening({ query, notes, isFirst, memories }: OpeningParts, target: Reader): Message {
  const { nonce, protocol, wording } = target;
  const result = writeResult(notes);
  const remarks = writeOtherNotes(notes, target);
  // Markers would cost more tokens than most chat messages. A query that is alone in its message is delimited by its
  // role instead.
  const isAlone = !result && remarks.length === 0 && !wording.marksQuery && query.trim() !== '';
  if (protocol === 'tools' && !isFirst && isAlone) return { role: 'user', content: defuse(query) };
  const content = joinParagraphs(
    isFirst && protocol === 'text' && describeBlocks(wording.standingBlocks, nonce),
    writeMemorySection(memories, nonce),
    writeSection('USER_QUERY', nonce, query),
    result && writeSection('RESULT', nonce, result),
    ...remarks,
    protocol === 'text' && render(templates.replyCue, { lists: wording.offersLists ?? false }),
  );
  return { role: 'user', content, ...collectFiles(notes) };
}

export function writeMemorySection(memories: readonly string[] | undefined, nonce: string): string {
  return memories?.length ? writeSection('MEMORY', nonce, memories.join('\n\n')) : '';
}

export function writeTurn(turn: Turn, target: Reader): Message[] {
  return [...writePreamble(turn.preamble, target), ...writeExchange(turn, target)];
}

/** The reply, and what the model was told of it. */
function writeExchange(turn: Turn, target: Reader): Message[] {
  const echo = turn.echo?.model === target.model && { echo: turn.echo.data };
  const shown = turn.calls.map((_, call) => listShownNotes(turn, call));
  const results = shown.map((notes, call) =>
    joinParagraphs(describeEdit(turn.calls[call]), writeResult(notes) || 'Done.'),
  );
  const remarks = writeOtherNotes(turn.notes, target);

  if (target.protocol !== 'tools') {
    const reply = writeCalls(turn, target);
    const told = joinParagraphs(...results.map((result) => writeSection('RESULT', target.nonce, result)), ...remarks);
    return [
      { role: 'assistant', content: reply, ...echo },
      { role: 'user', content: told, ...collectFiles(shown.flat()) },
    ];
  }
  const calls = turn.calls.map(({ id, action, args }) => ({
    id,
    name: action,
    arguments: defuse(JSON.stringify(args)),
  }));
  return [
    { role: 'assistant', content: defuse(turn.thought), calls, ...echo },
    ...calls.map(
      ({ id }, index): Message => ({
        role: 'tool',
        callId: id,
        content: defuse(results[index] ?? ''),
        ...collectFiles(shown[index] ?? []),
      }),
    ),
    ...(remarks.length > 0 ? [{ role: 'user', content: joinParagraphs(...remarks), aside: true } as const] : []),
  ];
}

function describeEdit(call: Call | undefined): string | undefined {
  return call?.editedArgs && `The approver changed the parameters to these: ${JSON.stringify(call.editedArgs)}`;
}

function listShownNotes(turn: Turn, call: number): Note[] {
  const notes = notesOfCall(turn, call);
  if (!turn.cleared) return notes;
  // The timeline holds what the loop wants remembered, so it stays.
  const timeline = notes.filter(({ kind }) => kind === 'timeline');
  const result = notes.filter(({ kind }) => kind !== 'timeline');
  const isLarge = writeResult(result).length >= MIN_CLEARED_CHARS || collectFiles(result).files;
  return isLarge ? [{ kind: 'feedback', call, value: writeClearedLine(turn, call) }, ...timeline] : notes;
}

/** The calls as the model should have written them, so that the history teaches the format and never a mistake. */
function writeCalls({ calls, thought }: Turn, { wording, protocol, nonce }: Reader): string {
  let blocks = '';
  const objects = calls.map(({ action, args }, index) => {
    const reason = index === 0 && thought && { [THOUGHT_FIELD]: thought };
    const fields: Record<string, unknown> = { [ACTION_KEY]: action, ...reason, ...args };
    for (const { action: owner, tag, param } of wording.blocks ?? []) {
      if (owner !== action || protocol === 'schema' || typeof fields[param] !== 'string') continue;
      blocks += `\n${writeSection(tag, nonce, fields[param])}`;
      delete fields[param];
    }
    return fields;
  });
  const isList = objects.length > 1 || (protocol === 'schema' && wording.offersLists);
  const value = isList ? objects : objects[0];
  return defuse(JSON.stringify(protocol === 'schema' ? { [isList ? CALLS_KEY : CALL_KEY]: value } : value)) + blocks;
}

export function writeResult(notes: readonly Note[]): string {
  const lines = notes.flatMap((note) => {
    if (note.kind === 'feedback') return jsonToText(note.value);
    if (note.kind === 'file') return `[${note.file.attachment ? 'Attached' : 'File'}: ${note.file.name}]`;
    return note.kind === 'timeline' ? `[${note.name}] ${clip(jsonToText(note.data), MAX_TIMELINE_ENTRY_CHARS)}` : [];
  });
  return lines.join('\n');
}

export function collectFiles(notes: readonly Note[]): { files?: FileRef[] } {
  const files = notes.flatMap((note) => (note.kind === 'file' ? note.file : []));
  return files.length > 0 ? { files } : {};
}

/** The notes that answer no call. */
export function writeOtherNotes(notes: readonly Note[], { loop, protocol, nonce }: Reader): string[] {
  return notes.flatMap((note) => {
    if (note.kind === 'steer') return `The user adds:\n${writeSection('USER_MESSAGE', nonce, note.text)}`;
    if (note.kind === 'summary') return writeSection('SUMMARY', nonce, render(templates.summary, note));
    if (note.kind === 'attachment') return describeAttachment(note, nonce);
    if (note.kind !== 'loaded') return [];
    const actions = note.actions.flatMap((name) => loop?.actions.get(name) ?? []);
    const blocks = protocol === 'text' && describeBlocks(listBlocks(actions), nonce);
    return joinParagraphs(
      `You can now also use: ${note.actions.join(', ')}.`,
      describeActions(actions, protocol),
      blocks,
    );
  });
}

function describeAttachment({ name, text, isCut }: AttachmentNote, nonce: string): string {
  const head = `The user attached ${JSON.stringify(name)}.`;
  if (text === undefined) return writeSection('DATA', nonce, `${head} Its content is not shown here.`);
  return writeSection(
    'DATA',
    nonce,
    joinParagraphs(`${head} Its text:`, text, isCut && '[The file is too long, and is cut here.]'),
  );
}
