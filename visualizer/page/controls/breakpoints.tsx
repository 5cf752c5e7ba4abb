import { type ReactNode, useState } from 'react';
import { Icon } from '../parts/icon.js';
import type { Send } from '../view.js';
import { Menu } from './menu.js';

type Props = { breakpoints: readonly string[]; actionNames: Iterable<string>; send: Send };

export function Breakpoints({ breakpoints, actionNames, send }: Props): ReactNode {
  const [typed, setTyped] = useState('');
  const offered = new Set([
    ...[...actionNames].map((name) => `action.${name}`),
    'init',
    'llm',
    'retry',
    ...breakpoints,
  ]);
  const face = (
    <>
      <span className="break-mark" data-set={breakpoints.length > 0 || undefined}>
        <Icon name="breakpoint" />
      </span>
      {breakpoints.length > 0 ? breakpoints.length : 'Break'}
    </>
  );
  return (
    <Menu label="Breakpoints" face={face}>
      <h2>Pause before</h2>
      {[...offered].map((on) => (
        <label key={on} className="option">
          <input
            type="checkbox"
            checked={breakpoints.includes(on)}
            onChange={({ target }) => send({ type: 'break', on, enabled: target.checked })}
          />
          <code>{on}</code>
        </label>
      ))}
      <form
        className="line"
        onSubmit={(event) => {
          event.preventDefault();
          void send({ type: 'break', on: `action.${typed.trim().replace(/^action\./, '')}`, enabled: true });
          setTyped('');
        }}
      >
        <input
          aria-label="Action to break on"
          placeholder="Another action's name"
          required
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
        />
        <button type="submit">Add</button>
      </form>
      <p className="faint">For another state, click it in the chart. Breakpoints hold for every run of this process.</p>
    </Menu>
  );
}
