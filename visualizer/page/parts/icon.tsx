import type { ReactNode } from 'react';

const PATHS = {
  pause: 'M5.5 3.5v9M10.5 3.5v9',
  play: 'M5 3l7.5 5L5 13z',
  step: 'M3.5 3.5L10 8l-6.5 4.5zM12.5 3.5v9',
  stop: 'M4 4h8v8H4z',
  first: 'M12 4L8 8l4 4M4.5 4v8',
  back: 'M10 4L6 8l4 4',
  forward: 'M6 4l4 4-4 4',
  last: 'M4 4l4 4-4 4M11.5 4v8',
  close: 'M4 4l8 8M12 4l-8 8',
  fork: 'M4.5 2.5v11M4.5 10c0-3 7-1.5 7-6M9.5 5.5l2-2.5 2 2.5',
  save: 'M8 2.5V10M5 7l3 3 3-3M3 13.5h10',
  open: 'M2 12.5v-9h4l1.5 2H14v7z',
  theme: 'M13 9.5A5.5 5.5 0 016.5 3 5.5 5.5 0 1013 9.5z',
  keys: 'M1.5 4h13v8h-13zM5 9.5h6M4.5 6.5h.1M8 6.5h.1M11.5 6.5h.1',
  send: 'M8 13V3.5M4 7l4-4 4 4',
  copy: 'M6 6h7.5v7.5H6zM10 3.5v-1H2.5V10h1',
  pin: 'M8 10v4M4 10h8l-2-3V2.5H6V7z',
  breakpoint: 'M8 4a4 4 0 100 8 4 4 0 000-8z',
  check: 'M3.5 8.5l3 3 6-7',
  alert: 'M8 2.5l6 11H2zM8 7v3M8 11.8v.1',
  bolt: 'M9 2L3.5 9H8l-1 5 5.5-7H8z',
  shield: 'M8 2l5 2v4c0 3-2.5 5-5 6-2.5-1-5-3-5-6V4z',
  file: 'M4 2h5l3 3v9H4zM9 2v3h3',
  link: 'M3 4h10M3 8h10M3 12h6',
  person: 'M8 3a2.3 2.3 0 100 4.6A2.3 2.3 0 008 3zM3.5 13.5c0-4.5 9-4.5 9 0',
  child: 'M4 3v6.5h8.5M10 7l2.5 2.5L10 12',
  spark: 'M8 2l1.5 4.5L14 8l-4.5 1.5L8 14 6.5 9.5 2 8l4.5-1.5z',
  enlarge: 'M9.5 2.5h4v4M6.5 13.5h-4v-4M13.5 2.5L9 7M2.5 13.5L7 9',
  compare: 'M2.5 3h4.5v10H2.5zM9 3h4.5v10H9z',
  barred: 'M8 2.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11zM4.2 4.2l7.6 7.6',
  move: 'M2.5 8h10M9 4.5L12.5 8 9 11.5',
  dot: 'M8 7a1 1 0 100 2 1 1 0 000-2z',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): ReactNode {
  return (
    <svg className="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export function Logo(): ReactNode {
  return (
    <svg className="logo" viewBox="0 0 24 24" aria-hidden="true">
      <rect x="3" y="6" width="18" height="14" rx="7" />
      <circle cx="15" cy="6.5" r="4.5" />
    </svg>
  );
}

type ButtonProps = { name: IconName; label: string; keys?: string; disabled?: boolean; onClick(): void };

export function IconButton({ name, label, keys, ...rest }: ButtonProps): ReactNode {
  return (
    <button type="button" className="quiet" aria-label={label} title={keys ? `${label} (${keys})` : label} {...rest}>
      <Icon name={name} />
    </button>
  );
}
