import type { ComponentChildren, VNode } from 'preact';
import { useRef } from 'preact/hooks';

/** Lets a keyboard pass something long in one step. Its button shows only while it has the focus. */
export function Skippable({ what, children }: { what: string; children: ComponentChildren }): VNode {
  const end = useRef<HTMLSpanElement>(null);
  return (
    <>
      <button type="button" class="skip" onClick={() => end.current?.focus()}>
        Skip {what}
      </button>
      {children}
      <span ref={end} tabIndex={-1} />
    </>
  );
}
