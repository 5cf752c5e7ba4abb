import { type ReactNode, useState } from 'react';
import { count } from '../format.js';
import { IconButton } from './icon.js';

const SHOWN_CHARS = 20_000;

/** Text exactly as it is. A long one is shown in part until the rest is asked for. */
export function Text({
  text,
  limit = SHOWN_CHARS,
  prose,
}: {
  text: string;
  limit?: number;
  prose?: boolean;
}): ReactNode {
  const [whole, setWhole] = useState(false);
  const isCut = !whole && text.length > limit * 1.2;
  return (
    <pre className={prose ? 'text said' : 'text'}>
      {isCut ? `${text.slice(0, limit)}… ` : text}
      {isCut && (
        <button type="button" className="more" onClick={() => setWhole(true)}>
          {count(text.length - limit)} more
        </button>
      )}
    </pre>
  );
}

export function CopyButton({ label, text }: { label: string; text: () => string }): ReactNode {
  const [copied, setCopied] = useState(false);
  async function copy(): Promise<void> {
    await navigator.clipboard.writeText(text());
    setCopied(true);
    setTimeout(() => setCopied(false), 1_200);
  }
  return <IconButton name={copied ? 'check' : 'copy'} label={label} onClick={copy} />;
}
