import type { VNode } from 'preact';

export function Loading({ what }: { what: string }): VNode {
  return (
    <p class="empty loading" role="status">
      Loading {what}…
    </p>
  );
}
