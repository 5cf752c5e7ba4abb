import { type ReactNode, useRef, useState } from 'react';
import type { StoredRun } from '../../../src/store/store.js';
import type { CaseDraft } from '../../case.js';
import type { Control } from '../../protocol.js';
import type { Choice } from '../choice.js';
import { statusOf } from '../format.js';
import { Icon, IconButton, Logo } from '../parts/icon.js';
import { fetchCase, nameFile, saveAsHtml, saveAsJson } from '../save.js';
import { ask } from '../server.js';
import { toneOf } from '../tone.js';
import type { Send } from '../view.js';
import { Breakpoints } from './breakpoints.js';
import { CaseDialog } from './case-dialog.js';
import { CompareMenu, originOf } from './compare-menu.js';
import { useKeys } from './keys.js';
import { Menu } from './menu.js';
import { useTheme } from './theme.js';

const KEYS = [
  ['← →', 'One step back or on'],
  ['Shift ← →', 'One turn back or on'],
  ['Home, End', 'The first step, the latest'],
  ['1 to 6', 'Choose a tab'],
  ['P', 'Pause or resume the run'],
  ['S', 'Let it do one state'],
  ['F', 'Fork from this turn'],
  ['?', 'These keys'],
];

type Props = { choice: Choice; send: Send; open(file: File | undefined): void; fail(message: string): void };

export function Header({ choice, send, open, fail }: Props): ReactNode {
  const { server, summary, replay, isFile, choose } = choice;
  const picker = useRef<HTMLInputElement>(null);
  const [draft, setDraft] = useState<CaseDraft>();
  const toggleTheme = useTheme();
  useKeys({ '?': () => document.getElementById('keys')?.togglePopover() });

  const control = server.link === 'open' ? server.control : null;
  const status = control?.held.length ? 'paused' : summary && statusOf(summary);
  const reason = summary?.status === 'failed' && summary.reason;
  const origin = summary && originOf(summary, choice.runs);
  const thread = summary?.thread;

  async function save(write: (run: StoredRun) => unknown): Promise<void> {
    document.getElementById('save')?.hidePopover();
    if (!summary || !replay) return;
    // The feed has only steps, and a run in a thread needs what came before it.
    const whole = summary.earlier && (isFile ? choice : await ask('run', summary.id).catch(() => undefined));
    write({ summary, steps: replay.steps, ...(whole?.earlier && { earlier: whole.earlier }) });
  }

  return (
    <header className="top">
      <span className="brand">
        <Logo />
        loopchart
      </span>
      <div className="subject">
        {summary && status && (
          <>
            <span className="pill" id="status" data-tone={toneOf(status)}>
              {status}
              {reason && `: ${reason}`}
            </span>
            <h1>{summary.loop}</h1>
            {isFile && <span className="tag">from a file</span>}
            {origin && (
              <button
                type="button"
                className="tag"
                title="Show the original"
                disabled={!origin.run}
                onClick={() => choose({ run: origin.run?.id })}
              >
                forked at turn {origin.turn}
              </button>
            )}
            {thread && !isFile && (
              <button
                type="button"
                className="tag"
                title={`Read the thread "${thread}"`}
                onClick={() => choose({ thread })}
              >
                conversation
              </button>
            )}
            <span className="input" title={summary.input}>
              {summary.input}
            </span>
          </>
        )}
      </div>
      {control && summary && <RunControls id={summary.id} control={control} send={send} />}
      {summary && !isFile && <CompareMenu choice={choice} summary={summary} />}
      {server.breakpoints && !isFile && (
        <Breakpoints breakpoints={server.breakpoints} actionNames={replay?.actionNames ?? []} send={send} />
      )}
      <span className="tools">
        {replay && (
          <Menu id="save" label="Save" face={<Icon name="save" />} quiet>
            <button type="button" className="option" onClick={() => save(saveAsHtml)}>
              <b>Save as HTML</b> one page that opens anywhere
            </button>
            <button type="button" className="option" onClick={() => save(saveAsJson)}>
              <b>Export as JSON</b> to open, fork or replay
            </button>
            <p className="faint">Both hold every prompt, reply and var.</p>
            <button
              type="button"
              className="option"
              onClick={() =>
                save((run) => fetchCase(run, isFile).then(setDraft, (thrown: Error) => fail(thrown.message)))
              }
            >
              <b>Save as a case</b> for loopchart eval
            </button>
          </Menu>
        )}
        <IconButton name="open" label="Open an exported run" onClick={() => picker.current?.click()} />
        <IconButton name="theme" label="Switch between light and dark" onClick={toggleTheme} />
        <Menu id="keys" label="Keys" face={<Icon name="keys" />} quiet>
          <h2>Keys</h2>
          {KEYS.map(([keys, meaning]) => (
            <p key={keys} className="key">
              {meaning} <kbd>{keys}</kbd>
            </p>
          ))}
        </Menu>
      </span>
      {draft && summary && (
        <CaseDialog draft={draft} fileName={`${nameFile({ summary })}.case.json`} close={() => setDraft(undefined)} />
      )}
      <input
        ref={picker}
        type="file"
        accept=".json,application/json"
        hidden
        onChange={({ target }) => {
          open(target.files?.[0]);
          target.value = '';
        }}
      />
    </header>
  );
}

function RunControls({ id, control: { paused }, send }: { id: string; control: Control; send: Send }): ReactNode {
  const toggle = (): unknown => send({ type: paused ? 'resume' : 'pause', id });
  const step = (): unknown => send({ type: 'step', id });
  useKeys({ p: toggle, s: step });
  return (
    <span className="run-controls">
      <button type="button" className={paused ? 'primary' : undefined} title="Key: P" onClick={toggle}>
        <Icon name={paused ? 'play' : 'pause'} />
        {paused ? 'Resume' : 'Pause'}
      </button>
      <button type="button" title="Do one state's work, then pause. Key: S" onClick={step}>
        <Icon name="step" />
        Step
      </button>
      <button type="button" onClick={() => send({ type: 'cancel', id })}>
        <Icon name="stop" />
        Cancel
      </button>
    </span>
  );
}
