import { type RefObject, useLayoutEffect, useRef, useState } from 'react';

export type Rows = { readonly ref: RefObject<HTMLDivElement | null>; readonly from: number; readonly to: number };

/** Which rows of a scrolling list are in sight, so that only they are drawn. It keeps the row `current` in sight. */
export function useRows(rowHeight: number, current = -1): Rows {
  const ref = useRef<HTMLDivElement>(null);
  const [[from, to], setRange] = useState<[number, number]>([0, 0]);

  useLayoutEffect(() => {
    const list = ref.current;
    if (!list) return;
    function measure(): void {
      const { scrollTop, clientHeight } = list as HTMLDivElement;
      setRange([Math.floor(scrollTop / rowHeight), Math.ceil((scrollTop + clientHeight) / rowHeight)]);
    }
    const top = current * rowHeight;
    if (current >= 0) list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + rowHeight - list.clientHeight));
    measure();
    const observer = new ResizeObserver(measure);
    observer.observe(list);
    list.addEventListener('scroll', measure, { passive: true });
    return () => {
      observer.disconnect();
      list.removeEventListener('scroll', measure);
    };
  }, [rowHeight, current]);

  return { ref, from, to };
}
