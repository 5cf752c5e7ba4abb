import { memo, type ReactNode } from 'react';
import { useKeys } from '../controls/keys.js';
import { costOf, count, duration } from '../format.js';
import { IconButton } from '../parts/icon.js';
import type { Frame } from '../replay/replay.js';
import { TONES, type Tone, toneOf } from '../tone.js';
import type { View } from '../view.js';

const MAX_TICKS = 160;
const MAX_TICK_WIDTH = 18;

export function Scrubber({ view }: { view: View }): ReactNode {
  const { replay, cursor, seek, isLive, control } = view;
  const { frames } = replay;
  const { step, turn, clock, usage } = frames[cursor] as Frame;
  const last = frames.length - 1;
  const startsTurn = (frame: Frame): boolean => frame.turn.frames[0] === frame;

  useKeys({
    ArrowLeft: () => seek(cursor - 1),
    ArrowRight: () => seek(cursor + 1),
    'Shift+ArrowLeft': () => seek(frames.findLastIndex((frame) => frame.index < cursor && startsTurn(frame))),
    'Shift+ArrowRight': () => seek(frames.find((frame) => frame.index > cursor && startsTurn(frame))?.index ?? last),
    Home: () => seek(0),
    End: () => seek(last),
  });

  return (
    <section className="scrubber" aria-label="Scrubber">
      <IconButton name="first" label="First step" keys="Home" disabled={cursor === 0} onClick={() => seek(0)} />
      <IconButton name="back" label="Step before" keys="←" disabled={cursor === 0} onClick={() => seek(cursor - 1)} />
      <IconButton
        name="forward"
        label="Step after"
        keys="→"
        disabled={cursor === last}
        onClick={() => seek(cursor + 1)}
      />
      {control ? (
        <button
          type="button"
          className="live"
          aria-pressed={isLive}
          title="Follow the run (End)"
          onClick={() => seek(last)}
        >
          Live
        </button>
      ) : (
        <IconButton name="last" label="Last step" keys="End" disabled={cursor === last} onClick={() => seek(last)} />
      )}
      <div className="track" style={{ maxWidth: frames.length * MAX_TICK_WIDTH }}>
        <Ticks frames={frames} length={frames.length} />
        <div className="future" style={{ left: `${((cursor + 0.5) / frames.length) * 100}%` }} />
        <input
          type="range"
          aria-label="Step"
          aria-valuetext={`Step ${cursor + 1} of ${frames.length}: ${turn.actor.loop} enters ${step.phase}`}
          min={0}
          max={last}
          value={cursor}
          onChange={({ target }) => seek(target.valueAsNumber)}
        />
      </div>
      <output>
        <span>
          <b>{cursor + 1}</b> / {frames.length}
        </span>
        <span className="faint">
          {duration(clock)} · {count(usage.input + usage.output)} tok{costOf(usage, ' · ')}
        </span>
      </output>
    </section>
  );
}

/** Where steps have to share a tick, it shows the most remarkable of them. */
const Ticks = memo(function Ticks({ frames, length }: { frames: readonly Frame[]; length: number }): ReactNode {
  const ticks: Tone[] = Array(Math.min(length, MAX_TICKS)).fill('plain');
  for (const { index, step } of frames) {
    const [tick, tone] = [Math.floor((index * ticks.length) / length), toneOf(step.phase)];
    if (TONES.indexOf(tone) > TONES.indexOf(ticks[tick] ?? 'plain')) ticks[tick] = tone;
  }
  return (
    <div className="ticks">
      {ticks.map((tone, place) => (
        <i key={place} data-tone={tone} />
      ))}
    </div>
  );
});
