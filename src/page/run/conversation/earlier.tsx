import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { Form } from '../../parts/form.js';

/** Presses itself as the reader comes near, so that scrolling up does not stop. */
export function Earlier({ load }: { load(): Promise<void> }): VNode {
  const button = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    if (!button.current) return undefined;
    const nearing = new IntersectionObserver((changes) => changes.at(-1)?.isIntersecting && button.current?.click(), {
      root: button.current.closest('.from-end'),
      rootMargin: '800px',
    });
    nearing.observe(button.current);
    return () => nearing.disconnect();
  }, [load]);
  return (
    <div class="earlier">
      <Form onSubmit={load}>
        <button ref={button} type="submit" class="quiet">
          Show earlier
        </button>
      </Form>
    </div>
  );
}
