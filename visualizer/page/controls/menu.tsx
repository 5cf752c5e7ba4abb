import { type ReactNode, useId } from 'react';

type Props = { label: string; face: ReactNode; id?: string; quiet?: boolean; children: ReactNode };

/** A button in the header, and the panel that drops from it. */
export function Menu({ label, face, id, quiet, children }: Props): ReactNode {
  const ownId = useId();
  const menuId = id ?? ownId;

  function place(menu: HTMLElement): void {
    const { right, bottom } = (menu.previousElementSibling as Element).getBoundingClientRect();
    menu.style.inset = `${bottom + 6}px ${Math.max(8, innerWidth - right)}px auto auto`;
  }

  return (
    <>
      <button
        type="button"
        className={quiet ? 'quiet' : undefined}
        aria-label={label}
        title={label}
        popoverTarget={menuId}
      >
        {face}
      </button>
      <div id={menuId} className="menu" popover="auto" onBeforeToggle={({ currentTarget }) => place(currentTarget)}>
        {children}
      </div>
    </>
  );
}
