import { type ReactNode, useState } from 'react';
import { isJsonObject, type JsonObject } from '../../../machines/json.js';
import { toFailure } from '../../../src/define/json/failure.js';
import { Dialog } from '../parts/dialog.js';
import { Icon } from '../parts/icon.js';
import { attemptsOf } from '../replay/attempts.js';
import { contextAt, type Frame, type Turn } from '../replay/replay.js';
import { nameActor } from '../replay/twins.js';
import { sendCommand, useQuery } from '../server.js';

type Props = { id: string; turn: Turn; close(): void; show(id: string): void };

export function ForkDialog({ id, turn, close, show }: Props): ReactNode {
  const [original] = useState(() => contextAt(turn.frames.find(({ step }) => step.phase === 'prompt') as Frame).vars);
  const [vars, setVars] = useState(() => JSON.stringify(original, null, 2));
  const [reply, setReply] = useState(() => editableReplyOf(turn));
  const { opening, run } = turn.actor.latest;
  const [instruction, setInstruction] = useState<string>();
  const [model, setModel] = useState('');
  const [isLive, setLive] = useState(false);
  const models = useQuery('models', id).value ?? [];
  const [replaces, setReplaces] = useState(false);
  const [error, setError] = useState<string>();
  const [sending, setSending] = useState(false);
  const isEdited = instruction !== undefined || replaces || vars !== JSON.stringify(original, null, 2);

  async function fork(): Promise<void> {
    setSending(true);
    try {
      const point = {
        turn: turn.number,
        runId: turn.actor.id,
        vars: varsOf(vars, original),
        ...(replaces && { reply }),
        instruction,
        model: model || undefined,
        effects: isLive ? 'live' : 'recorded',
      } as const;
      const result = await sendCommand({ type: 'fork', id, point });
      if (result.id === undefined) throw new Error(result.error);
      show(result.id);
      close();
    } catch (thrown) {
      setError(toFailure(thrown).message);
      setSending(false);
    }
  }

  return (
    <Dialog label="Fork" isEdited={isEdited} submit={fork} close={close}>
      <h1>
        <Icon name="fork" />
        Fork {nameActor(turn.actor)} at turn {turn.number}
      </h1>
      <p>A new run takes this turn again with today's code, and this one stays as it is.</p>
      <div>
        <div className="line">
          <label htmlFor="fork-instruction">Instruction</label>
          {instruction === undefined ? (
            <span className="faint">
              {run.edited?.instruction
                ? 'Your earlier edit is kept.'
                : "As the run had it. Unless you edit it, the fork gets today's."}
            </span>
          ) : (
            <button type="button" className="more" onClick={() => setInstruction(undefined)}>
              Undo the edit
            </button>
          )}
        </div>
        <textarea
          id="fork-instruction"
          data-unused={instruction === undefined || undefined}
          value={instruction ?? opening?.instruction ?? ''}
          onChange={({ target }) => setInstruction(target.value)}
        />
      </div>
      <div className="editors">
        <div>
          <label htmlFor="fork-vars">Vars</label>
          <textarea id="fork-vars" spellCheck={false} value={vars} onChange={({ target }) => setVars(target.value)} />
        </div>
        <div>
          <label>
            <input type="checkbox" checked={replaces} onChange={({ target }) => setReplaces(target.checked)} />
            Use this reply, and don't ask the model
          </label>
          <textarea
            aria-label="Reply"
            spellCheck={false}
            data-unused={!replaces || undefined}
            value={reply}
            onChange={({ target }) => {
              setReply(target.value);
              setReplaces(true);
            }}
          />
        </div>
      </div>
      <div>
        <label>
          <input type="checkbox" checked={isLive} onChange={({ target }) => setLive(target.checked)} />
          Really run the actions
        </label>
        <p className="faint">
          {isLive
            ? 'Every side effect from this turn on happens again, also those of finalize.'
            : 'A call that this run made gets its recorded result, and any other waits for your approval. Hooks run, but finalize only if the loop sets finalizeInForks.'}
        </p>
      </div>
      {error && (
        <p className="callout" data-tone="fault" role="alert">
          {error}
        </p>
      )}
      <footer>
        {models.length > 1 && (
          <select aria-label="Model" value={model} onChange={({ target }) => setModel(target.value)}>
            <option value="">The same model</option>
            {models.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        )}
        <span className="spacer" />
        <button type="button" onClick={close}>
          Close
        </button>
        <button type="submit" className="primary" disabled={sending}>
          Start the fork
        </button>
      </footer>
    </Dialog>
  );
}

/** A fork's reply is read under the `text` protocol, whichever the model speaks. A block's text is a param here. */
function editableReplyOf(turn: Turn): string {
  const { reply } = attemptsOf(turn).at(-1) ?? {};
  if (!reply?.calls.length) return reply?.raw.text ?? '';
  const calls = reply.calls.map(({ action, fields }, index) => ({
    '@action': action,
    human_readable_thought: (index === 0 && reply.thought) || undefined,
    ...fields,
  }));
  return JSON.stringify(calls.length > 1 ? calls : calls[0], null, 2);
}

function varsOf(text: string, original: JsonObject): JsonObject {
  let vars: JsonObject;
  try {
    vars = JSON.parse(text);
  } catch (thrown) {
    throw new SyntaxError(`The vars are not valid JSON: ${toFailure(thrown).message}`);
  }
  if (!isJsonObject(vars)) throw new TypeError('The vars must be a JSON object.');
  const removed = Object.keys(original).find((key) => !Object.hasOwn(vars, key));
  if (removed !== undefined) throw new TypeError(`A fork can change the var "${removed}", but can't remove it.`);
  return vars;
}
