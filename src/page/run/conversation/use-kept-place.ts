import type { RefObject } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

/**
 * Keeps the distance from the end while something is added at the start. The browser's own anchoring does not,
 * after a leap into a section that had not been laid out.
 */
export function useKeptPlace(firstId: number | undefined): RefObject<HTMLDivElement | null> {
  const scroller = useRef<HTMLDivElement>(null);
  const before = scroller.current?.scrollTop ?? 0;
  useLayoutEffect(() => {
    if (scroller.current && scroller.current.scrollTop !== before) scroller.current.scrollTop = before;
  }, [firstId]);
  return scroller;
}
