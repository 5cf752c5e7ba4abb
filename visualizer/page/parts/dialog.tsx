import { type ReactNode, useCallback, useEffect, useState } from 'react';

type Props = {
  label: string;
  className?: string;
  isEdited: boolean;
  submit(): void;
  close(): void;
  children: ReactNode;
};

/** A modal form. Escape closes it, but asks first if that would lose what was typed. */
export function Dialog({ label, className, isEdited, submit, close, children }: Props): ReactNode {
  const [isAsking, setAsking] = useState(false);
  const showModal = useCallback((dialog: HTMLDialogElement | null) => dialog?.showModal(), []);
  useEffect(() => {
    // The key is stopped, and not the `cancel` event, since a browser lets a second one of those through.
    // It is heard on the document, since the focus leaves the dialog when the focused button is removed.
    function askFirst(event: KeyboardEvent): void {
      if (event.key !== 'Escape' || !isEdited) return;
      event.preventDefault();
      setAsking(true);
    }
    document.addEventListener('keydown', askFirst);
    return () => document.removeEventListener('keydown', askFirst);
  }, [isEdited]);
  return (
    <dialog ref={showModal} aria-label={label} className={className} onClose={close}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          submit();
        }}
      >
        {children}
        {isAsking && (
          <div className="callout line" data-tone="wait" role="alert">
            Discard your edits?
            <span className="spacer" />
            <button type="button" onClick={close}>
              Discard
            </button>
            <button
              type="button"
              ref={(button) => button?.scrollIntoView({ block: 'nearest' })}
              onClick={() => setAsking(false)}
            >
              Keep editing
            </button>
          </div>
        )}
      </form>
    </dialog>
  );
}
