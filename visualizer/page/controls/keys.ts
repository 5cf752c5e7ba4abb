import { useEffect } from 'react';

/** Runs a key's action, unless the key is meant for a field, a button, a dialog or the browser. */
export function useKeys(actions: Readonly<Record<string, (() => unknown) | undefined>>): void {
  useEffect(() => {
    function onKey(event: KeyboardEvent): void {
      const { key, shiftKey, ctrlKey, metaKey, altKey } = event;
      const isTaken = (event.target as Element).closest('input:not([type=range]), textarea, dialog');
      const action = actions[shiftKey && key.length > 1 ? `Shift+${key}` : key];
      if (!action || isTaken || ctrlKey || metaKey || altKey) return;
      event.preventDefault();
      action();
    }
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  });
}
